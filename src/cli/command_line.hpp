#pragma once

#include <functional>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace CLI {
class App;
}

namespace clusterstress {

// What follows the program's name, and the command's.
using Arguments = std::vector<std::string>;

// CLI11 behind a light header. A name is "-b,--minbytes" for an option, or a bare word for a positional argument.
// A handler refuses its value by throwing SetupError, and the option's name is put in front of the message.
class CommandLine {
 public:
  using Handler = std::function<void(const std::string&)>;

  CommandLine(const std::string& command, const std::string& summary, const std::string& examples);
  ~CommandLine();

  // Puts later options under this heading in the help.
  void group(std::string heading) { heading_ = std::move(heading); }
  void flag(const std::string& name, bool& target, const std::string& help);
  void option(const std::string& name, const std::string& value_name, const std::string& help, Handler handler);
  void option(const std::string& name, const std::string& value_name, const std::string& help, std::string& target);
  // May be given many times, or as many words if positional.
  void repeated(const std::string& name, const std::string& value_name, const std::string& help, Handler handler);

  // False if it printed the help instead. Throws SetupError.
  bool parse(Arguments arguments);

 private:
  std::unique_ptr<CLI::App> app_;
  std::string heading_ = "Options";
};

// Throws SetupError unless `text` is a number from `lowest` to `highest`.
template <class Number>
Number number_in(const std::string& text, Number lowest, Number highest = std::numeric_limits<Number>::max()) {
  const std::optional<Number> number = parse_number<Number>(text);
  if (number && *number >= lowest && *number <= highest) return *number;
  const auto show = [](Number bound) {
    std::string shown = std::to_string(bound);
    if (shown.find('.') != std::string::npos) shown.erase(shown.find_last_not_of('0') + 1);
    return shown.ends_with('.') ? shown.substr(0, shown.size() - 1) : shown;
  };
  const bool unbounded = highest == std::numeric_limits<Number>::max();
  throw SetupError("expected a number " +
                   (unbounded ? "of at least " + show(lowest) : "from " + show(lowest) + " to " + show(highest)) +
                   ", not \"" + printable(text) + '"');
}

}  // namespace clusterstress
