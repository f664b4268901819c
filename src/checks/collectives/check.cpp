#include "src/checks/collectives/check.hpp"

#include <algorithm>
#include <map>

#include "src/checks/collectives/loopback.hpp"
#include "src/checks/collectives/records.hpp"
#include "src/checks/common/compute_ranks.hpp"

namespace clusterstress::collectives_check {
namespace {

constexpr std::string_view name = "collectives";

std::string why_skipped(const Options& /*options*/, const JobSize& job) {
  if (job.ranks_with_gpus == 1) return "it needs two ranks with GPUs";
  return job.ranks == 1 ? "it needs two ranks" : "";
}

// Only a group's first rank records a bandwidth, so that record stands for all its members. A node with several ranks
// must have run alone, and a job with several nodes must have run across them.
std::set<int> ranks_whose_groups_ran(const Evidence& evidence) {
  auto [working, ranks] = compute_ranks(evidence, name);
  const std::vector<Measured<BusBandwidth>>& rates = evidence.measured<BusBandwidth>();
  if (evidence.run().front_end) {
    // The nccl command has one group, whose bus bandwidth is rightly 0 for a single rank or an empty message.
    if (!rates.empty()) ranks.merge(working);
    return ranks;
  }

  std::set<std::string_view> ran_alone;
  // Faulty nodes are left out of the last stage, which may leave it too few to run.
  bool ran_across = evidence.has<TracedFault>() || evidence.has<WrongData>();
  for (const Measured<BusBandwidth>& rate : rates) {
    if (rate.value > 0 && rate.group.stage == Stage::node) ran_alone.insert(rate.origin.host);
    if (rate.value > 0 && rate.group.stage == Stage::all) ran_across = true;
  }
  std::map<std::string_view, std::vector<int>> ranks_of_host;
  for (const int rank : working) ranks_of_host[evidence.rank(rank).host].push_back(rank);
  if (ranks_of_host.size() > 1 && !ran_across) return ranks;
  for (const auto& [host, members] : ranks_of_host) {
    if (members.size() == 1 || ran_alone.contains(host)) ranks.insert(members.begin(), members.end());
  }
  return ranks;
}

// Where NVLink joins nodes, the other stages may all have left the network idle.
std::set<int> ranks_that_used_their_adapters(const Evidence& evidence) {
  auto [working, ranks] = compute_ranks(evidence, name);
  std::set<std::string_view> excused;
  for (const Recorded<NotTested>& untested : evidence.all<NotTested>()) {
    if (untested.what == all_reduce_through_adapters) excused.insert(untested.origin.host);
  }
  std::map<std::string_view, std::set<std::string_view>> hosts_of_domain;
  for (const int number : working) {
    const RankInfo& rank = evidence.rank(number);
    if (!rank.nvlink_domain.empty() && !excused.contains(rank.host)) {
      hosts_of_domain[rank.nvlink_domain].insert(rank.host);
    }
  }
  const bool is_required = !evidence.run().front_end && !evidence.has<TracedFault>() && !evidence.has<WrongData>() &&
                           std::ranges::any_of(hosts_of_domain, [](auto& domain) { return domain.second.size() > 1; });
  const bool ran = std::ranges::any_of(evidence.measured<BusBandwidth>(), [](const Measured<BusBandwidth>& rate) {
    return rate.value > 0 && rate.group.stage == Stage::all_network;
  });
  for (const int rank : working) {
    if (ran || !is_required || excused.contains(evidence.rank(rank).host)) ranks.insert(rank);
  }
  return ranks;
}

}  // namespace

Check describe() {
  return {.name = name,
          .summary = "Verified NCCL or MPI collectives in each node, along each rail, and over all",
          .seconds = {.quick = 5, .standard = 25, .acceptance = 120, .soak = 40},
          .needs = {Facility::nccl, Facility::rdma},
          .why_skipped = why_skipped,
          .run = measure,
          .rules = {.judges = {judge(), loopback_judge(), token_run_judge(), judge_of_contract(), judge_of_tables()},
                    .proofs = {{"the bandwidth of each group that it was in", ranks_whose_groups_ran},
                               {"an all-reduce through its adapters", ranks_that_used_their_adapters}},
                    .rates = {rate_metric<BusBandwidth>()},
                    .tests_the_network = true,
                    .was_in_first_release = true},
          .report = {.sections = {sizes_section}}};
}

}  // namespace clusterstress::collectives_check
