#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/reading.hpp"
#include "src/records/packed_text.hpp"

namespace clusterstress {

// One named value. Numbers become text that reads back exactly. A missing Reading becomes KEY_unknown, with its reason.
struct Field {
  Field(std::string_view name, std::string_view text) : key(name), value(text) {}
  Field(std::string_view name, const std::string& text) : key(name), value(text) {}
  Field(std::string_view name, const char* text) : key(name), value(text) {}
  Field(std::string_view name, bool flag) : key(name), value(flag ? "true" : "false") {}
  Field(std::string_view name, double number);
  Field(std::string_view name, std::integral auto number) : key(name), value(std::to_string(number)) {}
  template <class T>
  Field(std::string_view name, const Reading<T>& reading)
      : Field(reading.known() ? Field(name, *reading) : unknown(name, reading.reason())) {}

  static Field unknown(std::string_view name, std::string_view reason);

  std::string key;
  std::string value;
};

// A few named values, packed into one string because rank 0 handles millions of these.
class Fields {
 public:
  using Entry = std::pair<std::string_view, std::string_view>;

  class Iterator {
   public:
    explicit Iterator(const char* at) : at_(at) {}

    Entry operator*() const {
      const char* at = at_;
      const std::string_view key = packed_text::take_piece(at);
      return {key, packed_text::take_piece(at)};
    }
    Iterator& operator++() {
      packed_text::take_piece(at_);
      packed_text::take_piece(at_);
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    const char* at_;
  };

  Fields() = default;
  Fields(std::initializer_list<Field> fields);

  // Replaces a field of the same name.
  Fields& set(const Field& field);
  Fields& set(const Fields& fields);
  // Quicker, for a key that is known not to be there yet.
  void set_new(std::string_view key, std::string_view value);
  void reserve(std::size_t bytes) { packed_.reserve(bytes); }
  void clear() { packed_.clear(); }

  bool empty() const { return packed_.empty(); }
  bool has(std::string_view key) const { return find(key).has_value(); }
  // Empty if missing.
  std::string_view text(std::string_view key) const { return find(key).value_or(""); }

  Iterator begin() const { return Iterator(packed_.data()); }
  Iterator end() const { return Iterator(packed_.data() + packed_.size()); }
  std::vector<Entry> entries() const;
  // Equal for equal fields.
  const std::string& packed() const { return packed_; }

  auto operator<=>(const Fields&) const = default;  // NOLINT(modernize-use-nullptr): the compiler's own 0.

 private:
  std::optional<std::string_view> find(std::string_view key) const;

  std::string packed_;  // Keys and values, each after its length.
};

}  // namespace clusterstress
