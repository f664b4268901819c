#include "src/records/json_text.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace clusterstress {

std::string json_string(std::string_view text) {
  const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\'; };
  if (std::all_of(text.begin(), text.end(), is_plain)) return '"' + std::string(text) + '"';
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string json_number(double number) { return std::isfinite(number) ? fmt::format("{}", number) : "null"; }

std::string json_object(const Fields& fields) {
  std::string text = "{";
  for (const auto& [key, value] : fields.entries()) {
    if (text.size() > 1) text += ',';
    text.append(json_string(key)).append(":").append(json_string(value));
  }
  return text + '}';
}

}  // namespace clusterstress
