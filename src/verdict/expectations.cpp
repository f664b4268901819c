#include "src/verdict/expectations.hpp"

#include "src/verdict/judges.hpp"

namespace clusterstress {

std::vector<const Limit*> all_limits() {
  std::map<std::string_view, const Limit*> by_name;  // Two judges may share one.
  for (const Judge& judge : all_judges()) {
    for (const Limit* limit : judge.limits) by_name.emplace(limit->name, limit);
  }
  std::vector<const Limit*> limits;
  limits.reserve(by_name.size());
  for (const auto& [name, limit] : by_name) limits.push_back(limit);
  return limits;
}

}  // namespace clusterstress
