#include "src/verdict/judge_memory.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "src/verdict/conclusions.hpp"
#include "src/verdict/node_type_limits.hpp"

namespace clusterstress {
namespace {

// Each holds the unpacked records of its check.
constexpr unsigned most_checks_at_once = 4;

// One pass of the judges over the evidence, under one set of limits.
class Hearing {
 public:
  Hearing(const Evidence& evidence, const Site& site, Rulings& rulings)
      : evidence_(evidence), site_(site), rulings_(rulings) {}

  // `precedent` is a ruling under other limits that holds under these too, or null.
  void hear(const Judge& judge, const Ruling* precedent) {
    Findings shown;
    Ruling ruling;
    for (const Finding& finding : all_.raised) {
      if (finding.check != judge.check || finding.severity != Severity::fail) continue;
      shown.raised.push_back(finding);
      ruling.failed_before.push_back(finding.hosts);
    }
    Ruling& own = rulings_.at(&judge);
    for (const Ruling* known : {precedent, &std::as_const(own)}) {
      if (known != nullptr && known->failed_before == ruling.failed_before &&
          evidence_.still_holds(known->records_read)) {
        return all_.append(known->findings);
      }
    }

    if (std::exchange(check_, judge.check) != judge.check) free_unpacked_records(evidence_, all_);
    evidence_.take_records_read();
    judge.examine(evidence_, site_, shown);
    ruling.records_read = evidence_.take_records_read();
    note_damaged_records(evidence_, shown);
    shown.raised.erase(shown.raised.begin(), shown.raised.begin() + std::ssize(ruling.failed_before));
    all_.append(shown);
    ruling.findings = std::move(shown);
    own = std::move(ruling);
  }

  // For a hearing that lacks the other checks' findings, and so cannot tell whether `failed_before` still holds.
  void hear_if_records_changed(const Judge& judge) {
    const Ruling& own = rulings_.at(&judge);
    evidence_.still_holds(own.records_read) ? all_.append(own.findings) : hear(judge, nullptr);
  }

  Findings close() {
    drop_overruled(all_);
    return std::move(all_);
  }

 private:
  const Evidence& evidence_;
  const Site& site_;
  Rulings& rulings_;
  Findings all_;
  std::string_view check_;  // Of the latest judge that ran.
};

// A limit that is named after a check is read by that check's judges, and by others that list it. Any judge may read
// the rest, such as those of the references.
bool may_read(const Judge& judge, std::string_view limit, const Rulebook& rulebook) {
  const std::string_view check = limit.substr(0, limit.find('.'));
  return judge.check == check || rulebook.rules_of(check).judges.empty() ||
         std::ranges::count(judge.limits, limit, &Limit::name) > 0;
}

// Threads may change different entries of a map, but may not add any.
Rulings& with_entry_for_each_judge(Rulings& rulings, const Rulebook& rulebook) {
  for (const Judge& judge : rulebook.judges()) rulings.try_emplace(&judge);
  return rulings;
}

void judge_check_ahead(const Rulebook::Chapter& chapter, const Evidence& evidence, const Site& site,
                       const Rulebook& rulebook, CycleMemory& memory) {
  Hearing hearing(evidence, site, memory.rulings.at(nullptr));
  for (const Judge& judge : rulebook.judges()) {
    if (judge.check == chapter.check && !judge.spans_cycles) hearing.hear_if_records_changed(judge);
  }
  look_for_proofs(chapter, evidence, memory.proofs);
  evidence.release_unpacked();
}

}  // namespace

void judge_ahead(const Evidence& evidence, const Site& site, const Rulebook& rulebook, CycleMemory& memory) {
  const std::vector<Rulebook::Chapter>& chapters = rulebook.chapters();
  with_entry_for_each_judge(memory.rulings[nullptr], rulebook);
  for (const Rulebook::Chapter& chapter : chapters) {
    for (const ProofOfWork& proof : chapter.rules.proofs) memory.proofs.try_emplace(&proof);
  }
  // The first checks unpack the most. One thread takes them in turn, and the others work from the end to meet it.
  std::atomic<std::size_t> taken = 0;
  std::size_t next_from_start = 0;
  std::atomic<std::size_t> last_from_end = chapters.size();
  const auto take_checks = [&](bool from_start) {
    const Evidence own_copy = evidence;  // NOLINT(performance-unnecessary-copy-initialization): it unpacks for itself.
    while (taken++ < chapters.size()) {
      judge_check_ahead(chapters[from_start ? next_from_start++ : --last_from_end], own_copy, site, rulebook, memory);
    }
  };
  std::vector<std::future<void>> others(std::clamp(std::thread::hardware_concurrency(), 1U, most_checks_at_once) - 1);
  for (std::future<void>& other : others)
    other = std::async(std::launch::async | std::launch::deferred, take_checks, false);
  take_checks(true);
  for (std::future<void>& other : others) other.get();
}

Findings run_judges(const Evidence& evidence, const Site& site, const Rulebook& rulebook, bool spans_cycles,
                    CycleMemory& memory) {
  const auto judge_by = [&](const NodeType* type, const Site& limits_of) {
    Hearing hearing(evidence, limits_of, with_entry_for_each_judge(memory.rulings[type], rulebook));
    for (const Judge& judge : rulebook.judges()) {
      if (judge.spans_cycles != spans_cycles) continue;
      const auto is_read = [&](const auto& limit) { return may_read(judge, limit.first, rulebook); };
      const bool is_as_for_site = type != nullptr && std::ranges::none_of(type->limits.overrides, is_read);
      hearing.hear(judge, is_as_for_site ? &memory.rulings.at(nullptr).at(&judge) : nullptr);
    }
    return hearing.close();
  };
  Findings findings = judge_by(nullptr, site);
  apply_node_type_limits(site, judge_by, findings);
  return findings;
}

}  // namespace clusterstress
