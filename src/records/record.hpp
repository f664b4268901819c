#pragma once

#include <string>
#include <variant>

#include "src/records/fields.hpp"

namespace clusterstress {

// Who recorded something, and when.
struct Origin {
  std::string check;  // The check that was running, or "placement" before the first.
  std::string host;
  int rank = 0;
  int cycle = 0;      // Counts a soak's passes through the checks.
  double time_s = 0;  // Since the run started.
};

// A number for people and other tools. Every one goes into the report.
struct Measurement : Origin {
  std::string metric;
  double value = 0;
  std::string unit;
  Fields labels;
};

// Something seen, such as a wrong result or a port's state, for a judge to weigh.
struct Fact : Origin {
  std::string kind;
  Fields fields;
};

using Record = std::variant<Measurement, Fact>;

}  // namespace clusterstress
