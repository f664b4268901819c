#pragma once

#include "collectives/sweep/sweep.hpp"
#include "src/checks/collectives/survey.hpp"
#include "src/run/check.hpp"

namespace clusterstress::collectives_check {

// Turns what one group measured into records. Every member calls each function, and only one of them records.
class GroupRecorder {
 public:
  // Collective.
  GroupRecorder(const CheckContext& context, Stage stage, const Group& group, std::string_view library);

  const GroupSpan& span() const { return span_; }

  // `network` is for a group that did not use the linked NCCL.
  void measure(const CollectiveTrial& trial, const SweepPoint& point, std::string_view network = {}) const;
  void measure_set_up(Seconds time) const;
  // Collective.
  void record(const CollectiveTrial& trial, const Corruption& corruption) const;

 private:
  const CheckContext& context_;
  const Group& group_;
  GroupLabels labels_;
  GroupSpan span_;
  std::string host_list_;  // On the leader alone.
};

// Each conclusion is recorded by the first rank that it concerns, and what concerns them all by `leader`.
// `recorder_of` gives null for the ranks of other processes.
void record_survey(const SurveyResult& result, const Roster& roster, int leader,
                   const std::function<Recorder*(int rank)>& recorder_of);

// Says which network NCCL chose on this rank's node, once a group that spans nodes has run.
void record_nccl_network(const CheckContext& context);

}  // namespace clusterstress::collectives_check
