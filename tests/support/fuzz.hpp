#pragma once

#include <string>
#include <vector>

#include "base/errors.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace clusterstress {

// Feeds a parser damaged copies of its samples. It may accept one or throw SetupError; anything else fails the test,
// as does whatever a sanitizer sees. CLUSTERSTRESS_FUZZ_ROUNDS sets how many.
template <class Parser>
void fuzz(const std::vector<std::string>& samples, Parser&& parse) {
  const std::vector<std::string> tokens{
      "-1", "0", "4294967296", "99999999999999999999", "1e999", "nan", "\n", "\r", "\"", "[", "]", "-",
      ",",  "=", " ",          std::string(1, '\0'),   "\xFF"};
  const int rounds = parse_number<int>(environment_variable("CLUSTERSTRESS_FUZZ_ROUNDS")).value_or(1000);
  std::uint64_t drawn = 0;
  const auto below = [&](std::size_t bound) { return random_word(1, drawn++) % bound; };
  for (int round = 0; round < rounds; ++round) {
    std::string text = samples[below(samples.size())];
    for (std::size_t edits = 1 + below(4); edits > 0; --edits) {
      const std::size_t at = below(text.size() + 1);
      switch (below(5)) {
        case 0: text.erase(at, below(12)); break;
        case 1: text.replace(at, below(3), tokens[below(tokens.size())]); break;
        case 2: text.replace(at, 1, 1, static_cast<char>(below(256))); break;
        case 3: text.insert(at, text.substr(below(text.size() + 1), below(80))); break;
        default: text.resize(below(4) == 0 ? at : text.size());
      }
    }
    try {
      parse(text);
    } catch (const SetupError&) {
    }
  }
}

}  // namespace clusterstress
