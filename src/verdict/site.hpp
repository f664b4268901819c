#pragma once

#include <memory>

#include "src/records/evidence.hpp"
#include "src/verdict/limits.hpp"

namespace clusterstress {

struct Expectations;

// What the site expects: --config and --baseline.
struct Site {
  Limits limits;
  std::shared_ptr<const Evidence> baseline;          // Null without one, and on ranks other than 0.
  std::shared_ptr<const Expectations> expectations;  // Null without a site.toml.
};

}  // namespace clusterstress
