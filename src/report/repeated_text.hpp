#pragma once

#include <optional>
#include <string>

namespace clusterstress {

// The text of a value that mostly repeats the one before, as hosts and times do in millions of records.
template <class Value, std::string (*to_text)(Value)>
class RepeatedText {
 public:
  const std::string& of(Value value) {
    if (latest_ != value) text_ = to_text(value);
    latest_ = value;
    return text_;
  }

 private:
  std::optional<Value> latest_;
  std::string text_;
};

}  // namespace clusterstress
