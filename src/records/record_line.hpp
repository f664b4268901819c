#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/units.hpp"
#include "src/records/record.hpp"

namespace clusterstress {

inline constexpr std::size_t longest_record_line_bytes = 16 * MiB;

// A record as one line of JSON with its newline, as journals hold it and as ranks send it.
std::string to_line(const Record& record);

// Nothing for a torn or damaged line.
std::optional<Record> parse_record(std::string_view line);

// The same, more quickly for many lines.
class LineParser {
 public:
  // The result lasts as long as the line, and until the next call.
  std::optional<RecordView> parse(std::string_view line);

 private:
  Fields fields_;
  std::optional<Record> unusual_;
};

// A struct as one line, for ranks to send each other, and back. It needs a table of fields, but no kind.
template <class T>
std::string to_message(T record) {
  return to_line(Fact{{}, "message", to_fields(std::move(record))});
}

// Throws if the line is damaged.
template <class T>
T from_message(std::string_view line) {
  T record{};
  const std::string key = read_fields(std::get<Fact>(parse_record(trim(line)).value()).fields, record);
  if (!key.empty()) throw std::runtime_error("another rank sent a missing or impossible \"" + key + '"');
  return record;
}

}  // namespace clusterstress
