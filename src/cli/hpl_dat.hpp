#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "burn/hpl/layout.hpp"

namespace clusterstress {

inline constexpr std::size_t largest_hpl_dat_bytes = 64 * KiB;

// netlib's input file. Its cases run as grid by N by NB.
struct HplDat {
  enum class Output { standard_output, standard_error, file };

  Output output = Output::standard_output;
  std::string output_file;
  std::vector<hpl::Index> ns;
  std::vector<hpl::Index> nbs;
  std::vector<hpl::Shape> grids;
  double threshold = 0;
  bool has_variants = false;  // Lines 14 to 31, which tune netlib's own algorithm.
};

// `path` is for messages. Throws SetupError with the line, and what was expected there.
HplDat parse_hpl_dat(std::string_view text, const std::string& path);

}  // namespace clusterstress
