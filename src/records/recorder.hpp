#pragma once

#include <string_view>

#include "base/mismatch.hpp"
#include "src/records/fields.hpp"

namespace clusterstress {

// Where a check puts what it finds. Records are journalled at once and reach rank 0 after the check. Any thread may
// call. Rank 0 holds the records of every rank, so a rank makes a few dozen for a check at most, however long it runs.
class Recorder {
 public:
  virtual ~Recorder() = default;

  virtual void measure(std::string_view metric, double value, std::string_view unit, Fields labels = {}) = 0;
  virtual void note(std::string_view kind, Fields fields) = 0;

  // Something asked for did not finish on this rank: the check is incomplete, and the node does not pass.
  void unfinished(std::string_view reason) { note("unfinished", {{"reason", reason}}); }
  // Something does not apply here. The report's last lines say so, once for all ranks that use the same words.
  void not_tested(std::string_view what, std::string_view why) { note("not_tested", {{"what", what}, {"why", why}}); }
};

inline Fields to_fields(const Mismatch& mismatch) {
  return {{"count", mismatch.count},
          {"position", mismatch.position},
          {"expected", mismatch.expected},
          {"actual", mismatch.actual}};
}

inline Mismatch to_mismatch(const Fields& fields) {
  return {fields.count("count").value_or(0), fields.count("position").value_or(0), fields.count("expected").value_or(0),
          fields.count("actual").value_or(0)};
}

}  // namespace clusterstress
