#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/random.hpp"
#include "src/checks/collectives/adapters.hpp"
#include "src/checks/collectives/check.hpp"
#include "src/checks/collectives/directed_testbed.hpp"
#include "src/checks/collectives/group_recorder.hpp"
#include "src/checks/collectives/loopback.hpp"
#include "src/checks/common/group_members.hpp"

namespace clusterstress::collectives_check {
namespace {

constexpr std::array swept_operations{Operation::all_reduce, Operation::all_gather, Operation::reduce_scatter,
                                      Operation::broadcast,  Operation::all_to_all, Operation::send_receive};
constexpr int most_all_to_all_peers = 64;
constexpr int most_mismatches_recorded = 4;
// In budgets. Stages that can be left out are, once the tests or the set-up have taken this long.
constexpr double most_testing_time = 1.5;
constexpr double most_set_up_time = 4;

// Large enough to fill the links, and the same in every group so that they can be compared.
std::size_t agree_on_size(const Group& group, const RankContext& self) {
  const std::size_t wanted = !speed_counts(self.info) ? MiB : self.gpu ? 512 * MiB : 16 * MiB;
  const double ample = group.max(static_cast<double>(wanted));
  const double room = group.min(static_cast<double>(self.device().free_bytes()) / 4);
  return std::max(std::bit_floor(static_cast<std::size_t>(std::min(ample, room))), MiB);
}

// One rank's part in a survey's rounds.
class Participant final : public Player {
 public:
  Participant(const CheckContext& context, const Group& group, Adapters& adapters)
      : context_(context),
        group_(group),
        adapters_(adapters),
        size_bytes_(agree_on_size(group, context.self)),
        exerciser_(context.self.device(), context.monitor, size_bytes_) {}

  bool has_time() override {
    return group_.all(testing_time_ < context_.budget * most_testing_time &&
                      clock_.elapsed() - testing_time_ < context_.budget * most_set_up_time);
  }

  Ranks prepare_adapters() override { return adapters_.prepare(group_, AdapterRoute::between_hosts); }

  GroupResult play(const SurveyRound& round, const std::optional<Group>& team) override {
    ++rounds_;
    const Exercise own = team ? exercise(round, *team) : Exercise{};
    testing_time_ += Seconds(group_.max(own.testing_time.count()));
    return own.outcome;
  }

 private:
  struct Exercise {
    GroupResult outcome;
    Seconds testing_time{};
  };

  // NCCL may take a minute to set up a large group, so the round's time begins after that.
  Exercise exercise(const SurveyRound& round, const Group& team) {
    const RankContext& self = context_.self;
    const bool timed = team.all(speed_counts(self.info));
    const bool is_forced = is_through_adapters(round.stage);
    const Stopwatch clock;
    const auto link =
        is_forced ? adapters_.connect(team) : make_communicator(team, self.device(), context_.options.share_gpus);
    context_.monitor.planted_delay("setup", context_.budget * round.share_of_time);
    Seconds set_up(team.max(clock.elapsed().count()));
    const GroupRecorder recorder(context_, round.stage, team, link->library());

    GroupResult outcome;
    const std::size_t operations = round.every_operation ? swept_operations.size() : 1;
    for (std::size_t done = 0; done < operations && !outcome.wrong; ++done) {
      const Seconds left(team.min((context_.budget * round.share_of_time - (clock.elapsed() - set_up)).count()));
      const SweepPlan plan = plan_for(round, swept_operations[done], left / (operations - done), timed);
      const SweepResult sweep = run_sweep(team, *link, exerciser_, plan);
      set_up += sweep.set_up;
      outcome.wrong = sweep.corruption.has_value();
      if (outcome.wrong && team.any(mismatches_++ < most_mismatches_recorded)) {
        recorder.record(plan.largest, *sweep.corruption);
      }

      const Carrier carrier = is_forced ? adapters_.verify(team) : Carrier::none;
      if (is_forced && carrier == Carrier::none) break;
      if (done == 0 && timed && carrier != Carrier::sockets) outcome.rate = sweep.points.back().bus_bandwidth;
      for (const SweepPoint& point : std::span(sweep.points).last(round.every_size ? sweep.points.size() : 1)) {
        if (!round.is_retest) recorder.measure(plan.largest, point, name_of(carrier));
      }
    }
    if (!round.is_retest) recorder.measure_set_up(set_up);
    if (round.stage != Stage::node && !is_forced && !std::exchange(has_left_the_node_, true)) {
      record_nccl_network(context_);
    }
    return {outcome, std::max(clock.elapsed() - set_up, Seconds(0))};
  }

  SweepPlan plan_for(const SurveyRound& round, Operation operation, Seconds time, bool timed) const {
    // The smaller sizes also keep a slow network from being given the largest straight away.
    const int sizes = round.every_size ? static_cast<int>(std::bit_width(size_bytes_ / 8) + 2) / 3 : timed ? 3 : 1;
    return {
        .largest = {.operation = operation,
                    .size_bytes = size_bytes_,
                    .seed = random_word(context_.seed, rounds_ * swept_operations.size() + static_cast<int>(operation)),
                    .most_peers = most_all_to_all_peers},
        .sizes = sizes,
        .longest_operation = Seconds(0.1),
        .time = time};
  }

  const CheckContext& context_;
  const Group& group_;
  Adapters& adapters_;
  Stopwatch clock_;
  Seconds testing_time_{};
  std::size_t size_bytes_;
  Exerciser exerciser_;
  std::size_t rounds_ = 0;
  int mismatches_ = 0;
  bool has_left_the_node_ = false;
};

// Collective. The leader gives the result and the roster.
void record(const CheckContext& context, const DirectedTestbed& testbed, const SurveyResult& result,
            const Roster& roster) {
  testbed.record(result, roster, context.recorder);
  const std::size_t left_out = testbed.group().broadcast(result.smallest_block_left_out);
  if (left_out != 0 && context.self.info.local_rank == 0) {
    context.recorder.not_tested(fmt::format("collectives in blocks of {} nodes and up", left_out),
                                "this profile has no time for them");
  }
}

// A single node has no other way to load its adapters with a collective.
void test_own_adapters(const CheckContext& context, DirectedTestbed& node, Adapters& adapters) {
  const Ranks ranks = adapters.prepare(node.group(), AdapterRoute::between_gpus);
  if (ranks.empty()) return;
  node.direct([&] {
    const std::optional<LoopbackAllReduce> result = test_loopback(
        ranks, node, [&] { return adapters.path(); }, adapters.gb_per_s(), context.site.limits[least_of_adapters]);
    if (result) context.recorder.record(*result);
  });
}

void record_unjudged_speed(const CheckContext& context) {
  const std::size_t hosts = context.self.job_size.hosts;
  if (!speed_counts(context.self.info)) {
    context.recorder.not_tested("the speed of collectives", "ranks share their CPUs or GPUs");
  } else if (hosts < 3) {
    context.recorder.not_tested(
        fmt::format("the speed of collectives {} nodes against peers", hosts == 1 ? "within" : "between"),
        fmt::format("that takes {} nodes", hosts + 1));
  }
}

}  // namespace

void measure(const CheckContext& context) {
  const std::optional<Group> group = context.compute_group();
  if (!group) return;
  if (group->size() == 1) return context.recorder.unfinished("no other rank is left to run collectives with");

  const RankInfo& me = context.self.info;
  Roster members = gather_members(*group, me);
  const bool is_one_node = span_of(members).hosts == 1U;
  const Roster roster = by_world_rank(std::move(members));
  Adapters adapters(context);
  Participant participant(context, *group, adapters);
  DirectedTestbed testbed(*group, participant);
  SurveyResult result;
  bool is_a_sound_gpu_node = false;
  testbed.direct([&] {
    result = survey_collectives(roster, testbed.members(), group_tolerance(context.site.limits, me), testbed);
    is_a_sound_gpu_node = me.gpu && is_one_node && result.culprits.empty();
  });
  record(context, testbed, result, roster);
  if (group->any(is_a_sound_gpu_node)) test_own_adapters(context, testbed, adapters);
  if (me.local_rank == 0) record_unjudged_speed(context);
}

}  // namespace clusterstress::collectives_check
