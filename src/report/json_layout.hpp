#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "src/records/json_text.hpp"

namespace clusterstress {

// Arrays and objects whose members are already JSON text.

template <class Range, class ToJson>
std::string json_array(const Range& items, ToJson&& to_json) {
  std::string text = "[";
  for (const auto& item : items) text.append(text.size() > 1 ? "," : "").append(to_json(item));
  return text + ']';
}

template <class Range>
std::string json_strings(const Range& texts) {
  return json_array(texts, json_string);
}

template <class Range>
std::string json_numbers(const Range& numbers) {
  return json_array(numbers, json_number);
}

inline std::string json_flag(bool flag) { return flag ? "true" : "false"; }

inline std::string json_members(std::initializer_list<std::pair<std::string_view, std::string>> members) {
  std::string text = "{";
  for (const auto& [key, value] : members)
    text.append(text.size() > 1 ? ",\"" : "\"").append(key).append("\":") += value;
  return text + '}';
}

}  // namespace clusterstress
