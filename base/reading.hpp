#pragma once

#include <optional>
#include <string>
#include <utility>

namespace clusterstress {

struct Unknown {
  std::string reason;
};

// A value, or the reason it is missing. What cannot be read is never zero.
template <class T>
class Reading {
 public:
  Reading() : reason_("not read") {}
  Reading(T value) : value_(std::move(value)) {}
  Reading(Unknown unknown) : reason_(std::move(unknown.reason)) {}

  bool known() const { return value_.has_value(); }
  const T& operator*() const { return value_.value(); }
  const T* operator->() const { return &value_.value(); }
  T value_or(T fallback) const { return value_.value_or(std::move(fallback)); }
  const std::string& reason() const { return reason_; }

 private:
  std::optional<T> value_;
  std::string reason_;
};

}  // namespace clusterstress
