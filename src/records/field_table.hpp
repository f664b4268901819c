#pragma once

#include <algorithm>
#include <bitset>
#include <cmath>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/mismatch.hpp"
#include "base/text.hpp"
#include "src/records/fields.hpp"

namespace clusterstress {

// An enum is written as a word. Declare a `names_of(Enum)` beside it that lists the words in the order of the values.
template <class T>
concept NamedEnum = requires(T value) {
  names_of(value);
};

template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value)[static_cast<std::size_t>(value)];
}

template <class T>
using NamedValues = std::vector<std::pair<std::string, T>>;

// Joins the keys in a journal to the members of a struct. A record lists them once, for both writing and reading:
//
//   struct FanSpeed {
//     static constexpr std::string_view kind = "fan_speed";
//     std::string fan;
//     Reading<double> rpm;
//
//     void fields(FieldTable& table) {
//       table("fan", fan);
//       table("rpm", rpm);
//     }
//   };
//
// A member may be a string, a bool, a number, a NamedEnum or a vector of those, on its own or in an optional or a
// Reading. An empty optional leaves its key out, and an unknown Reading writes KEY_unknown with the reason.
//
// A record is damaged if a required key is missing, or if a value does not parse. A number that is negative, infinite
// or NaN counts as damage too, except in any_number(). Keys that the table does not list are ignored.
class FieldTable {
 public:
  static FieldTable writing_to(Fields& output) { return FieldTable(&output, {}); }
  // Reading uses the entries up.
  static FieldTable reading_from(std::span<Fields::Entry> input) { return FieldTable(nullptr, input); }

  // `separator` goes between the elements of a vector.
  template <class T>
  void operator()(std::string_view key, T& member, char separator = ' ') {
    if (output_ != nullptr) return output_->set_new(key, to_text(member, separator));
    const std::optional<std::string_view> text = take(key);
    require(text && from_text(*text, member, separator), key);
  }

  template <class T>
  void operator()(std::string_view key, std::optional<T>& member, char separator = ' ') {
    if (T* const value = section(key, member)) (*this)(key, *value, separator);
  }

  template <class T>
  void operator()(std::string_view key, Reading<T>& member, char separator = ' ') {
    if (output_ != nullptr ? member.known() : has(key)) {
      T value = member.value_or({});
      (*this)(key, value, separator);
      member = std::move(value);
    } else {
      std::string reason = member.reason();
      (*this)(unknown_key(key), reason);
      member = Unknown{std::move(reason)};
    }
  }

  // The four keys "count", "position", "expected" and "actual".
  void operator()(Mismatch& mismatch);

  // Leaves the key out while the member is false, zero or empty.
  template <class T>
  void if_set(std::string_view key, T& member, char separator = ' ') {
    if (output_ != nullptr ? member != T{} : has(key)) (*this)(key, member, separator);
  }

  // Leaves both keys out while the member is unknown without a reason, which means that it does not apply.
  template <class T>
  void if_set(std::string_view key, Reading<T>& member, char separator = ' ') {
    if (output_ != nullptr ? member.known() || !member.reason().empty()
                           : has(key) || (has_unknowns_ && has(unknown_key(key)))) {
      (*this)(key, member, separator);
    } else {
      member = Unknown{};
    }
  }

  void if_set(Mismatch& mismatch);

  // For the few numbers that may rightly be negative, infinite or NaN, such as the residual of a wrong answer.
  void any_number(std::string_view key, double& member);

  // For keys that come and go together. `key` is one of them. Returns null where they are absent.
  template <class T>
  T* section(std::string_view key, std::optional<T>& member) {
    if (output_ == nullptr && has(key)) member.emplace();
    return member ? &*member : nullptr;
  }

  // For keys that the hardware or the user names: all that start with `prefix` and were not listed before.
  template <class T>
  void others(std::string_view prefix, NamedValues<T>& members) {
    if (output_ != nullptr) {
      for (auto& [name, value] : members) (*this)(std::string(prefix) + name, value);
      return;
    }
    for (const auto& [key, text] : input_) {
      T value{};
      if (key.empty() || !key.starts_with(prefix)) continue;
      const bool holds_a_value = from_text(text, value, ' ');
      if (holds_a_value) members.emplace_back(key.substr(prefix.size()), std::move(value));
      require(holds_a_value || key.ends_with(unknown_key("")), key);
    }
  }

  // For a rule that the member's type does not express. Where it does not hold on reading, `key` is damaged.
  void require(bool holds, std::string_view key);

  // The first damaged key, or nothing.
  const std::string& damaged_key() const { return damaged_key_; }

 private:
  FieldTable(Fields* output, std::span<Fields::Entry> input);

  template <class T>
  static std::string to_text(const T& value, char separator) {
    if constexpr (NamedEnum<T>) {
      return std::string(names_of(value)[static_cast<std::size_t>(value)]);
    } else if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      return Field("", value).value;
    } else {
      std::string text;
      for (const auto& element : value) text.append(&element == value.data() ? 0 : 1, separator) += to_text(element, 0);
      return text;
    }
  }

  template <class T>
  static bool from_text(std::string_view text, T& value, char separator) {
    if constexpr (std::is_same_v<T, std::string>) {
      value = text;
      return true;
    } else if constexpr (std::is_same_v<T, bool>) {
      value = text == "true";
      return value || text == "false";
    } else if constexpr (NamedEnum<T>) {
      const auto names = names_of(value);
      const auto found = std::find(names.begin(), names.end(), text);
      value = static_cast<T>(found == names.end() ? 0 : found - names.begin());
      return found != names.end();
    } else if constexpr (std::is_arithmetic_v<T>) {
      const std::optional<T> number = parse_number<T>(text);
      const bool is_sound = number && std::isfinite(static_cast<double>(*number)) && static_cast<double>(*number) >= 0;
      if (is_sound) value = *number;
      return is_sound;
    } else {
      value.clear();
      const auto append = [&](std::string_view piece) { return from_text(piece, value.emplace_back(), 0); };
      return std::ranges::all_of(split(text, separator), append);
    }
  }

  static std::string unknown_key(std::string_view key) { return Field::unknown(key, "").key; }
  bool has(std::string_view key) const;
  std::optional<std::string_view> take(std::string_view key);

  Fields* output_;                  // Null while reading.
  std::span<Fields::Entry> input_;  // The key of an entry that has been read is emptied.
  std::bitset<256> key_hashes_;     // Most optional keys are absent, which this shows without a search.
  bool has_unknowns_ = false;
  std::size_t first_unread_ = 0;
  std::string damaged_key_;
};

template <class T>
Fields to_fields(T record) {
  Fields fields;
  if constexpr (!std::is_empty_v<T>) {
    FieldTable table = FieldTable::writing_to(fields);
    record.fields(table);
  }
  return fields;
}

// Fills `record` as far as it can. Returns the first damaged key, or nothing.
template <class T>
std::string read_entries(std::span<Fields::Entry> entries, T& record) {
  if constexpr (std::is_empty_v<T>) {
    return {};
  } else {
    FieldTable table = FieldTable::reading_from(entries);
    record.fields(table);
    return table.damaged_key();
  }
}

template <class T>
std::string read_fields(const Fields& fields, T& record) {
  std::vector<Fields::Entry> entries = fields.entries();
  return read_entries(entries, record);
}

}  // namespace clusterstress
