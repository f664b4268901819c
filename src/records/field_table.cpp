#include "src/records/field_table.hpp"

namespace clusterstress {
namespace {

std::uint8_t hash_of_key(std::string_view key) {
  return key.empty() ? 0 : static_cast<std::uint8_t>(key.size() * 37 + key.back() * 11 + key[key.size() / 2]);
}

}  // namespace

FieldTable::FieldTable(Fields* output, std::span<Fields::Entry> input) : output_(output), input_(input) {
  for (const auto& [key, text] : input) {
    key_hashes_[hash_of_key(key)] = true;
    has_unknowns_ = has_unknowns_ || key.ends_with("_unknown");
  }
}

void FieldTable::operator()(Mismatch& mismatch) {
  (*this)("count", mismatch.count);
  (*this)("position", mismatch.position);
  (*this)("expected", mismatch.expected);
  (*this)("actual", mismatch.actual);
}

void FieldTable::if_set(Mismatch& mismatch) {
  if (output_ != nullptr ? mismatch.count != 0 : has("count")) (*this)(mismatch);
}

void FieldTable::any_number(std::string_view key, double& member) {
  if (output_ != nullptr) return (*this)(key, member);
  const std::optional<double> number = parse_number<double>(take(key).value_or(""));
  member = number.value_or(0);
  require(number.has_value(), key);
}

void FieldTable::require(bool holds, std::string_view key) {
  if (!holds && damaged_key_.empty()) damaged_key_ = key;
}

bool FieldTable::has(std::string_view key) const {
  return key_hashes_[hash_of_key(key)] &&
         std::any_of(input_.begin() + static_cast<std::ptrdiff_t>(first_unread_), input_.end(),
                     [&](const Fields::Entry& entry) { return entry.first == key; });
}

// Keys are mostly read in the order in which they were written, so the first unread one is usually the match.
std::optional<std::string_view> FieldTable::take(std::string_view key) {
  for (std::size_t i = first_unread_; i < input_.size(); ++i) {
    if (input_[i].first != key) continue;
    input_[i].first = {};
    while (first_unread_ < input_.size() && input_[first_unread_].first.empty()) ++first_unread_;
    return input_[i].second;
  }
  return std::nullopt;
}

}  // namespace clusterstress
