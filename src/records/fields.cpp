#include "src/records/fields.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace clusterstress {
namespace {

std::string_view take_piece(std::string_view& packed) {
  const std::string_view piece = packed.substr(0, packed.find('\0'));
  packed.remove_prefix(piece.size() + 1);
  return piece;
}

void append_piece(std::string& packed, std::string_view piece) {
  const auto start = static_cast<std::ptrdiff_t>(packed.size());
  packed += piece;
  std::replace(packed.begin() + start, packed.end(), '\0', '?');
  packed += '\0';
}

}  // namespace

Field::Field(std::string_view name, double number) : key(name), value(fmt::format("{}", number)) {}

Fields::Fields(std::initializer_list<Field> fields) {
  for (const Field& field : fields) set(field);
}

Fields& Fields::set(const Field& field) {
  if (const auto old = find(field.key)) {
    const std::size_t start = static_cast<std::size_t>(old->data() - packed_.data()) - field.key.size() - 1;
    packed_.erase(start, field.key.size() + old->size() + 2);
  }
  append_piece(packed_, field.key);
  append_piece(packed_, field.value);
  return *this;
}

Fields& Fields::set(const Fields& fields) {
  for (const auto& [key, value] : fields.entries()) set(Field(key, value));
  return *this;
}

std::optional<double> Fields::number(std::string_view key) const { return parse_number<double>(text(key)); }

std::optional<std::uint64_t> Fields::count(std::string_view key) const {
  return parse_number<std::uint64_t>(text(key));
}

std::vector<Fields::Entry> Fields::entries() const {
  std::vector<Entry> all;
  for (std::string_view rest = packed_; !rest.empty();) {
    const std::string_view key = take_piece(rest);
    all.emplace_back(key, take_piece(rest));
  }
  return all;
}

std::optional<std::string_view> Fields::find(std::string_view key) const {
  for (std::string_view rest = packed_; !rest.empty();) {
    const bool wanted = take_piece(rest) == key;
    const std::string_view value = take_piece(rest);
    if (wanted) return value;
  }
  return std::nullopt;
}

}  // namespace clusterstress
