#include "src/records/record_line.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/text.hpp"
#include "src/records/json_text.hpp"

namespace clusterstress {
namespace {

using namespace std::string_view_literals;

constexpr double highest_rank_or_cycle = 1 << 24;

// Builds a record from any JSON, as the parser reads it.
class RecordBuilder {
 public:
  using Json = nlohmann::json;

  std::optional<Record> take() {
    if (!kind_.empty()) return Fact{std::move(origin_), std::move(kind_), std::move(fields_)};
    if (metric_.empty()) return std::nullopt;
    return Measurement{std::move(origin_), std::move(metric_), value_, std::move(unit_), std::move(fields_)};
  }

  bool start_object(std::size_t /*size*/) { return ++depth_ <= 2; }
  bool end_object() { return --depth_ >= 0; }
  bool key(std::string_view name) {
    key_ = name;
    return true;
  }

  bool string(std::string_view text) {
    if (depth_ == 2) {
      fields_.set_new(key_, text);
    } else if (std::string* const target = text_member()) {
      *target = text;
    }
    return true;
  }

  bool number_float(double number, const std::string& /*text*/ = {}) {
    if (key_ == "value"sv) value_ = number;
    if (key_ == "time_s"sv) origin_.time_s = number;
    if (key_ != "rank"sv && key_ != "cycle"sv) return true;
    if (number < 0 || number > highest_rank_or_cycle) return false;
    (key_ == "rank"sv ? origin_.rank : origin_.cycle) = static_cast<int>(number);
    return true;
  }
  bool number_integer(std::int64_t number) { return number_float(static_cast<double>(number)); }
  bool number_unsigned(std::uint64_t number) { return number_float(static_cast<double>(number)); }

  static bool null() { return true; }
  static bool boolean(bool /*flag*/) { return false; }
  static bool binary(Json::binary_t& /*bytes*/) { return false; }
  static bool start_array(std::size_t /*size*/) { return false; }
  static bool end_array() { return false; }
  static bool parse_error(std::size_t /*at*/, const std::string& /*token*/, const Json::exception& /*error*/) {
    return false;
  }

 private:
  std::string* text_member() {
    if (key_ == "check"sv) return &origin_.check;
    if (key_ == "host"sv) return &origin_.host;
    if (key_ == "metric"sv) return &metric_;
    if (key_ == "unit"sv) return &unit_;
    return key_ == "kind"sv ? &kind_ : nullptr;
  }

  int depth_ = 0;
  std::string key_;
  Origin origin_;
  std::string kind_;
  std::string metric_;
  std::string unit_;
  double value_ = std::numeric_limits<double>::quiet_NaN();
  Fields fields_;
};

// Reads a line as to_line() nearly always writes it: with the keys in its order, in ASCII, and without blanks or
// escapes. That is ten times as quick as the general parser. It gives up at anything else.
class PlainLine {
 public:
  explicit PlainLine(std::string_view line) : rest_(line) {}

  bool read(RecordView& record, Fields& fields) {
    record.fields = &fields;
    return read_origin(record) && (rest_.starts_with('k') ? read_kind(record) : read_metric(record)) &&
           !record.name.empty() && last_object(fields);
  }

 private:
  bool read_origin(RecordHead& head) {
    return skip(R"({"check":")") && text(head.check) && skip(R"(,"host":")") && text(head.host) &&
           skip(R"(,"rank":)") && index(head.rank) && skip(R"(,"cycle":)") && index(head.cycle) &&
           skip(R"(,"time_s":)") && number(head.time_s) && skip(",\"");
  }

  bool read_kind(RecordView& fact) { return skip(R"(kind":")") && text(fact.name) && skip(R"(,"fields":{)"); }

  bool read_metric(RecordView& measurement) {
    measurement.is_measurement = true;
    return skip(R"(metric":")") && text(measurement.name) && skip(R"(,"value":)") && number(measurement.value) &&
           skip(R"(,"unit":")") && text(measurement.unit) && skip(R"(,"labels":{)");
  }

  template <std::size_t size>
  bool skip(const char (&literal)[size]) {
    if (rest_.size() < size - 1 || std::memcmp(rest_.data(), literal, size - 1) != 0) return false;
    rest_.remove_prefix(size - 1);
    return true;
  }

  // From after its opening quote.
  bool text(std::string_view& content) {
    const std::size_t length = plain_json_letters(rest_);
    content = std::string_view(rest_.data(), length);
    rest_.remove_prefix(length);
    return skip("\"");
  }

  template <class Number>
  bool number(Number& value) {
    // JSON has no ".5" or "05", which from_chars would take.
    const std::string_view digits = rest_.substr(rest_.starts_with('-') ? 1 : 0, 2);
    if (digits.size() < 2 || digits[0] == '.' || (digits[0] == '0' && digits[1] >= '0' && digits[1] <= '9'))
      return false;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
    return error == std::errc{} && std::isfinite(value);
  }

  bool index(int& value) { return number(value) && value >= 0 && value <= highest_rank_or_cycle; }

  bool last_object(Fields& fields) {
    fields.clear();
    for (bool has_more = skip("\""); has_more; has_more = skip(",\"")) {
      std::string_view key;
      std::string_view value;
      if (!text(key) || !skip(":\"") || !text(value)) return false;
      fields.set_new(key, value);
    }
    return skip("}}") && rest_.empty();
  }

  std::string_view rest_;
};

std::string body_of(const Measurement& measurement) {
  return fmt::format(R"("metric":{},"value":{},"unit":{},"labels":{})", json_string(measurement.metric),
                     json_number(measurement.value), json_string(measurement.unit), json_object(measurement.labels));
}

std::string body_of(const Fact& fact) {
  return fmt::format(R"("kind":{},"fields":{})", json_string(fact.kind), json_object(fact.fields));
}

}  // namespace

std::string to_line(const Record& record) {
  return std::visit(
      [](const auto& any) {
        return fmt::format(R"({{"check":{},"host":{},"rank":{},"cycle":{},"time_s":{:.3f},{}}})"
                           "\n",
                           json_string(any.check), json_string(any.host), any.rank, any.cycle, any.time_s,
                           body_of(any));
      },
      record);
}

std::optional<RecordView> LineParser::parse(std::string_view line) {
  if (line.size() > longest_record_line_bytes) return std::nullopt;
  if (RecordView record; PlainLine(line).read(record, fields_)) return record;
  RecordBuilder builder;
  unusual_ = nlohmann::json::sax_parse(line, &builder) ? builder.take() : std::nullopt;
  return unusual_ ? std::optional(view_of(*unusual_)) : std::nullopt;
}

std::optional<Record> parse_record(std::string_view line) {
  LineParser parser;
  const std::optional<RecordView> record = parser.parse(line);
  return record ? std::optional(record->to_record()) : std::nullopt;
}

}  // namespace clusterstress
