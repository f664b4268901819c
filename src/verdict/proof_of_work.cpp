#include "src/verdict/proof_of_work.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "src/records/job_records.hpp"

namespace clusterstress {
namespace {

// The empty name stands for all hosts.
std::set<std::string, std::less<>> hosts_that_cannot_pass(std::string_view check, const Findings& findings) {
  std::set<std::string, std::less<>> hosts;
  for (const IncompleteWork& work : findings.incomplete) {
    if (work.check == check) hosts.insert(work.host);
  }
  for (const Finding& finding : findings.raised) {
    if (finding.check != check || finding.severity == Severity::warn) continue;
    hosts.insert(finding.hosts.begin(), finding.hosts.end());
    hosts.insert(finding.suspects.begin(), finding.suspects.end());
    if (finding.hosts.empty() && finding.suspects.empty()) hosts.insert("");
  }
  return hosts;
}

bool has_ended(std::string_view check, const Evidence& evidence) {
  return std::ranges::any_of(evidence.all<CheckProgress>(), [&](const Recorded<CheckProgress>& progress) {
    return progress.origin.check == check && progress.state == CheckState::ended;
  });
}

const GivenProof& look_for(const ProofOfWork& proof, const Evidence& evidence, GivenProof& known) {
  if (evidence.still_holds(known.records_read)) return known;
  evidence.take_records_read();
  const std::set<int> ranks = proof.given_by(evidence);
  GivenProof given{evidence.take_records_read(), {ranks.begin(), ranks.end()}};
  note_damaged_records(evidence, given.damage);
  return known = std::move(given);
}

// Each rank that came to the end of a check, with its host.
using Finishers = std::vector<std::pair<int, std::string_view>>;

void demand_of_check(const Rulebook::Chapter& chapter, const Finishers& finishers, const Evidence& evidence,
                     Findings& findings, ProofMemory& memory) {
  Findings damage;
  for (const ProofOfWork& proof : chapter.rules.proofs) {
    const auto excused = hosts_that_cannot_pass(chapter.check, findings);
    if (excused.contains("")) break;
    const GivenProof& given = look_for(proof, evidence, memory[&proof]);
    for (const auto& [rank, host] : finishers) {
      if (std::ranges::binary_search(given.ranks, rank) || excused.contains(host)) continue;
      findings.incomplete.push_back(
          {chapter.check, std::string(host), fmt::format("rank {} left no record of {}", rank, proof.what)});
    }
    damage.append(given.damage);
  }
  findings.append(std::move(damage));
}

}  // namespace

void look_for_proofs(const Rulebook::Chapter& chapter, const Evidence& evidence, ProofMemory& memory) {
  const bool is_due = has_ended(chapter.check, evidence);
  Findings of_progress;  // demand_proof_of_work() meets this damage too, and it is not a proof's.
  note_damaged_records(evidence, of_progress);
  if (!is_due) return;
  for (const ProofOfWork& proof : chapter.rules.proofs) look_for(proof, evidence, memory.at(&proof));
}

void demand_proof_of_work(const Evidence& evidence, const Rulebook& rulebook, Findings& findings, ProofMemory* memory) {
  std::map<std::string_view, Finishers> finishers;
  for (const PackedRecord& finished : evidence.packed<RankFinished>()) {
    finishers[finished.check].emplace_back(finished.rank, finished.host);
  }
  ProofMemory for_this_call;
  for (const Rulebook::Chapter& chapter : rulebook.chapters()) {
    const bool is_due = has_ended(chapter.check, evidence);
    note_damaged_records(evidence, findings);
    if (!is_due) continue;
    demand_of_check(chapter, finishers[chapter.check], evidence, findings, memory == nullptr ? for_this_call : *memory);
    free_unpacked_records(evidence, findings);
  }
}

}  // namespace clusterstress
