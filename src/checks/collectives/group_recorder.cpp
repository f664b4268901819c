#include "src/checks/collectives/group_recorder.hpp"

#include <algorithm>

#include "base/host_list.hpp"
#include "collectives/communicator/nccl_log.hpp"
#include "src/checks/common/group_members.hpp"

namespace clusterstress::collectives_check {
namespace {

std::string host_list_of(const Roster& roster, const Ranks& ranks) {
  std::vector<std::string> hosts;
  for (const int rank : ranks) {
    if (hosts.empty() || hosts.back() != roster[rank].host) hosts.push_back(roster[rank].host);
  }
  return compress_host_list(std::move(hosts));
}

}  // namespace

GroupRecorder::GroupRecorder(const CheckContext& context, Stage stage, const Group& group, std::string_view library)
    : context_(context), group_(group), labels_{std::string(library), stage, static_cast<std::size_t>(group.size())} {
  const Roster members = gather_members(group, context.self.info);
  span_ = group.broadcast(span_of(members));
  host_list_ = compress_host_list(hosts_of(members));
}

void GroupRecorder::measure(const CollectiveTrial& trial, const SweepPoint& point, std::string_view network) const {
  if (!group_.leads()) return;
  BusBandwidth labels{
      .operation = trial.operation, .bytes = point.size_bytes, .group = labels_, .span = span_, .type = trial.type};
  if (reduces(trial.operation)) labels.reduction = trial.how;
  if (!network.empty()) {
    labels.network = std::string(network);
  } else if (labels_.library == "nccl" && labels_.stage != Stage::node && nccl_network().known()) {
    // Within one NVLink domain, the network that NCCL chose carries nothing.
    const bool stays_on_nvlink = span_.hosts > 1U && span_.nvlink_domains == 1U;
    if (!stays_on_nvlink) labels.network = *nccl_network();
  }
  context_.recorder.measure(point.bus_bandwidth, labels);
}

void GroupRecorder::measure_set_up(Seconds time) const {
  if (group_.leads()) context_.recorder.measure(time.count(), SetUpTime{labels_});
}

void GroupRecorder::record(const CollectiveTrial& trial, const Corruption& corruption) const {
  const std::string hosts = group_.broadcast(host_list_);
  if (group_.rank() != corruption.first_witness) return;
  context_.recorder.record(WrongData{.operation = trial.operation,
                                     .bytes = corruption.size_bytes,
                                     .shared_result = shares_its_result(trial.operation),
                                     .witnesses = corruption.witnesses,
                                     .hosts = hosts,
                                     .group = labels_,
                                     .mismatch = corruption.mismatch});
}

void record_survey(const SurveyResult& result, const Roster& roster, int leader,
                   const std::function<Recorder*(int rank)>& recorder_of) {
  const auto record = [&](int rank, auto fact) {
    if (Recorder* const recorder = recorder_of(rank)) recorder->record(std::move(fact));
  };
  for (const Culprit& culprit : result.culprits) {
    record(culprit.ranks.front(), TracedFault{.stage = culprit.stage,
                                              .whole_node = culprit.ranks.size() > 1,
                                              .wrong = culprit.wrong,
                                              .rate = culprit.rate,
                                              .expected_rate = culprit.standard.rate,
                                              .partners = culprit.partners,
                                              .spread_percent = culprit.standard.spread_percent,
                                              .peers = culprit.standard.peers});
  }
  for (const SlowGroup& group : result.slow_groups) {
    record(group.ranks.front(),
           UntracedSlowness{group.stage, host_list_of(roster, group.ranks), group.rate, group.expected_rate});
  }
  for (const auto& [stage, ranks, rate, standard, runs] : result.doubts) {
    record(ranks.front(),
           DoubtfulNode{stage, rate, standard.rate, standard.spread_percent, standard.peers, runs.slow, runs.trials});
  }
  // A single slow pair may have been a moment's hiccup.
  if (const MovingLoss& loss = result.moving_loss; loss.shows_a_busy_fabric() && loss.pairs.slow > 1) {
    record(leader, BusyFabric{loss.pairs.slow, loss.pairs.trials, loss.rate, loss.expected_rate});
  }
}

void record_nccl_network(const CheckContext& context) {
  const RankInfo& me = context.self.info;
  const auto has_a_gpu_here = [&](const RankInfo& rank) { return rank.gpu && rank.host == me.host; };
  if (!me.gpu || std::ranges::find_if(context.self.neighbours, has_a_gpu_here)->rank != me.rank) return;
  context.recorder.record(NcclNetwork{nccl_network()});
}

}  // namespace clusterstress::collectives_check
