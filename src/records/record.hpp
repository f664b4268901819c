#pragma once

#include <string>
#include <variant>

#include "src/records/metric.hpp"

namespace clusterstress {

// Takes the place of a check's name in what is recorded before the first check.
inline constexpr const char* placement_phase = "placement";

// Who recorded something, and when.
struct Origin {
  std::string check;  // The check that was running, or placement_phase.
  std::string host;
  int rank = 0;
  int cycle = 0;      // Counts a soak's passes through the checks.
  double time_s = 0;  // Since the run started.
};

// Measurements and facts are records as journals hold them. Checks and judges use structs: see field_table.hpp.

// A number for people and other tools. Every one goes into the report.
struct Measurement : Origin {
  std::string metric;
  double value = 0;
  std::string unit;
  Fields labels;
};

// Something that was seen, such as a wrong result or a port's state, for a judge to examine.
struct Fact : Origin {
  std::string kind;
  Fields fields;
};

using Record = std::variant<Measurement, Fact>;

// All of a record but its name and its fields. The text lies elsewhere.
struct RecordHead {
  std::string_view check;
  std::string_view host;
  int rank = 0;
  int cycle = 0;
  double time_s = 0;
  bool is_measurement = false;
  double value = 0;  // This and the unit are a measurement's.
  std::string_view unit;

  Origin origin() const { return {std::string(check), std::string(host), rank, cycle, time_s}; }
};

// A whole record that owns nothing, so that millions can pass from their lines to the evidence without the heap.
struct RecordView : RecordHead {
  std::string_view name;  // The kind or the metric.
  const Fields* fields = nullptr;

  template <class T>
  bool is() const {
    return !is_measurement && name == T::kind;
  }
  Record to_record() const;
};

RecordView view_of(const Record& record);

template <class T>
Fact make_fact(Origin origin, T record) {
  return {std::move(origin), std::string(T::kind), to_fields(std::move(record))};
}

template <class Labels>
Measurement make_measurement(Origin origin, double value, Labels labels) {
  std::string unit(Labels::metric.unit);
  if constexpr (requires { labels.unit(); }) unit = labels.unit();
  return {std::move(origin), std::string(Labels::metric.name), value, std::move(unit), to_fields(std::move(labels))};
}

}  // namespace clusterstress
