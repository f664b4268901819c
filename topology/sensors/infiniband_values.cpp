#include "topology/sensors/infiniband_values.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>

#include "base/text.hpp"

namespace clusterstress {
namespace {

Unknown not_a(std::string_view what, std::string_view text) {
  return {fmt::format("\"{}\" is not a {}", printable(text.substr(0, 40)), what)};
}

}  // namespace

std::string without_state_number(std::string_view text) { return std::string(trim(text.substr(text.find(':') + 1))); }

Reading<std::string> parse_port_state(std::string_view text) {
  const std::string name = without_state_number(text);
  if (name == "ACTIVE" || name == "ACTIVE_DEFER") return std::string("active");
  if (name == "DOWN" || name == "NOP") return std::string("down");
  if (name == "INIT") return std::string("init");
  if (name == "ARMED") return std::string("armed");
  return not_a("port state", text);
}

Reading<double> parse_port_rate_gbps(std::string_view text) {
  const std::vector<std::string_view> words = split_words(text);
  const double rate = words.size() >= 2 && words[1] == "Gb/sec" ? parse_number<double>(words[0]).value_or(0) : 0;
  if (rate > 0 && rate < 1e5) return rate;
  return not_a("rate", text);
}

Reading<int> parse_port_width(std::string_view text) {
  const std::string_view inside = text.substr(text.find('(') + 1);
  const int lanes = parse_number<int>(inside.substr(0, inside.find('X'))).value_or(0);
  if (lanes >= 1 && lanes <= 12 && inside.size() < text.size()) return lanes;
  return not_a("rate with a width", text);
}

std::string parse_guid(std::string_view text) {
  std::string digits(text.starts_with("0x") ? text.substr(2) : text);
  std::erase(digits, ':');
  if (digits.size() == 32) digits.erase(0, 16);  // A GID is a subnet's prefix and then the port's GUID.
  std::uint64_t guid = 0;
  const char* const end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, guid, 16);
  return error != std::errc{} || stop != end || guid == 0 ? "" : fmt::format("0x{:016x}", guid);
}

double data_rate_gb_s(double rate_gbps, int width, std::string_view link_layer) {
  if (link_layer != "InfiniBand") return rate_gbps / 8;
  // Up to QDR the nominal rate includes an 8b/10b code, and FDR's a 64b/66b code. Later generations name the net rate.
  const double lane_gbps = rate_gbps / std::max(width, 1);
  return rate_gbps / 8 * (lane_gbps <= 10 ? 0.8 : lane_gbps <= 14 ? 64.0 / 66 : 1);
}

}  // namespace clusterstress
