#include "src/watchdog/suspicion.hpp"

#include <algorithm>

namespace clusterstress {

Trouble find_trouble(const std::vector<RollCall::Heard>& ranks, const Deadlines& deadlines) {
  const auto has_stalled = [&](const RollCall::Heard& rank) {
    const Condition& condition = rank.condition;
    return rank.silent_s > deadlines.rank_silent() || condition.deaf_s > deadlines.rank_silent() ||
           (condition.working && condition.quiet_s > deadlines.stall);
  };
  if (std::any_of(ranks.begin(), ranks.end(), has_stalled)) return Trouble::stall;

  const auto waits_in_vain = [&](const RollCall::Heard& rank) {
    return rank.condition.idle_s + rank.silent_s > deadlines.deadlock();
  };
  const bool stuck = !ranks.empty() && std::all_of(ranks.begin(), ranks.end(), waits_in_vain);
  return stuck ? Trouble::deadlock : Trouble::none;
}

Fields describe_suspect(int rank, const RollCall::Heard& heard, const std::optional<Fact>& pulse, double now_s,
                        const Deadlines& deadlines) {
  Fields fields = to_fields(heard.condition).set(Fields{{"rank", rank}, {"silent_s", heard.silent_s}});
  if (!pulse) return fields;
  const bool fresh = now_s - pulse->time_s < deadlines.pulse_stale();
  return fields.set(pulse->fields).set(Fields{{"host", pulse->host}, {"pulse", fresh ? "fresh" : "stale"}});
}

}  // namespace clusterstress
