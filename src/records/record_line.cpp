#include "src/records/record_line.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <limits>

#include "src/records/json_text.hpp"

namespace clusterstress {
namespace {

constexpr double highest_rank_or_cycle = 1 << 24;

// Builds a record as the parser reads, which is several times faster than going through a tree.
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
  bool key(std::string& name) {
    key_ = name;
    return true;
  }

  bool string(std::string& text) {
    if (depth_ == 2) {
      fields_.set(Field(key_, text));
    } else if (std::string* const target = text_member()) {
      *target = text;
    }
    return true;
  }

  bool number_float(double number, const std::string& /*text*/ = {}) {
    if (key_ == "value") value_ = number;
    if (key_ == "time_s") origin_.time_s = number;
    if (key_ != "rank" && key_ != "cycle") return true;
    if (number < 0 || number > highest_rank_or_cycle) return false;
    (key_ == "rank" ? origin_.rank : origin_.cycle) = static_cast<int>(number);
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
    if (key_ == "check") return &origin_.check;
    if (key_ == "host") return &origin_.host;
    if (key_ == "metric") return &metric_;
    if (key_ == "unit") return &unit_;
    return key_ == "kind" ? &kind_ : nullptr;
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

std::optional<Record> parse_record(std::string_view line) {
  RecordBuilder builder;
  if (line.size() > longest_record_line_bytes || !nlohmann::json::sax_parse(line, &builder)) return std::nullopt;
  return builder.take();
}

}  // namespace clusterstress
