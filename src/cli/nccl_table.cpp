#include "src/cli/nccl_table.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <numeric>
#include <utility>

#include "base/errors.hpp"
#include "base/log.hpp"
#include "base/text.hpp"
#include "collectives/communicator/elements.hpp"
#include "collectives/communicator/gpu_features.hpp"
#include "collectives/communicator/implementations.hpp"
#include "src/checks/collectives/check.hpp"
#include "src/checks/collectives/group_recorder.hpp"
#include "src/checks/common/group_members.hpp"
#include "src/cli/nccl_output.hpp"

namespace clusterstress {
namespace {

constexpr std::uint64_t most_rows_recorded = 200;

bool needs_nccl_itself(const NcclTable& table) {
  return table.pacing.graph_launches > 0 || table.registration != Registration::none;
}

// Collective.
bool can_run_fp8(const NcclTable& table, const Group& group, const Device& device) {
  if constexpr (built_with_cuda) {
    if (device.is_gpu() && reduces(table.operation)) return group.all(nccl_reduces_fp8(device));
  }
  return true;
}

// Collective. A lone GPU otherwise only copies.
std::unique_ptr<Communicator> connect_team(const NcclTable& table, const CheckContext& context, const Group& team) {
  Device& device = context.self.device();
  if constexpr (built_with_cuda) {
    if (device.is_gpu() && (needs_nccl_itself(table) || table.pacing.aggregated > 1)) {
      device.attach_thread();
      return make_nccl_communicator(team, context.options.share_gpus);
    }
  }
  return make_communicator(team, device, context.options.share_gpus);
}

// Collective. Only the leader gets them.
std::vector<NcclDevice> gather_devices(const NcclTable& table, const CheckContext& context, const Group& group) {
  const RankInfo& me = context.self.info;
  const std::vector<GpuIdentity> gpus = me.gpu ? visible_gpus().value_or({}) : std::vector<GpuIdentity>{};
  const int my_number = me.gpu ? static_cast<int>(std::ranges::find(gpus, *me.gpu) - gpus.begin()) : -1;
  const Roster members = gather_members(group, me);
  std::vector<NcclDevice> devices;
  group.gather(pack(std::vector{table.colour, getpid(), my_number}), [&](int member, const std::string& text) {
    const RankInfo& info = members[member];
    const std::vector<int> numbers = unpack<int>(text);
    devices.push_back({info.rank, numbers.at(0), numbers.at(1), info.host, numbers.at(2),
                       info.gpu ? info.gpu->pci.substr(0, info.gpu->pci.find('.')) : cpu_component(info),
                       info.gpu ? info.gpu->name : info.cpu_model});
  });
  return devices;
}

// On the leader, where it can fail before anything is connected.
std::vector<std::unique_ptr<NcclOutput>> open_outputs(const NcclTable& table, const Group& group) {
  std::vector<std::unique_ptr<NcclOutput>> outputs;
  if (group.leads()) outputs.push_back(make_nccl_text(table));
  if (group.leads() && !table.json_path.empty()) outputs.push_back(make_nccl_json(table));
  return outputs;
}

// The ranks of each colour are a team with a communicator of its own. All teams measure each row at the same time.
class TableRun {
 public:
  TableRun(const NcclTable& table, const CheckContext& context, const Group& group)
      : table_(table),
        context_(context),
        group_(group),
        outputs_(open_outputs(table, group)),
        team_(group.split(table.colour)),
        exerciser_(context.self.device(), context.monitor, table.largest_bytes, table.registration),
        link_(connect_team(table, context, team_)),
        recorder_(context, collectives_check::Stage::all, team_, link_->library()) {}

  void run() {
    register_buffers();
    const std::vector<NcclDevice> devices = gather_devices(table_, context_, group_);
    for (const auto& output : outputs_) output->begin(link_->library(), devices);
    const std::vector<int> roots = roots_to_try();
    for (const ElementType type : types_to_try()) {
      for (const Reduction how :
           std::span(table_.reductions).first(reduces(table_.operation) ? table_.reductions.size() : 1)) {
        for (const int root : roots) sweep({table_.operation, 0, type, how, root});
      }
    }
    conclude(bus_bandwidth_sum_ / (2.0 * static_cast<double>(rows_)));
    if (recorder_.span().hosts > 1U) collectives_check::record_nccl_network(context_);
    if (table_.checks == 0) context_.recorder.not_tested("the data that collectives deliver", "-c 0 was given");
  }

 private:
  void conclude(double mean_bus_bandwidth) const {
    for (const auto& output : outputs_) output->end(wrong_, mean_bus_bandwidth);
    if (!group_.leads() || table_.is_fast_enough(mean_bus_bandwidth).value_or(true)) return;
    context_.recorder.record(collectives_check::SlowTable{mean_bus_bandwidth, table_.least_bus_bandwidth.value_or(0)});
  }

  void register_buffers() {
    bool is_registered = false;
    {
      const Waiting waiting(context_.monitor, "the registration of buffers");
      is_registered = exerciser_.register_buffers(*link_);
    }
    if (group_.all(is_registered) || !group_.leads()) return;
    log_warning("-R: NCCL declined to register the buffers on these GPUs, so the table is that of unregistered ones");
    context_.recorder.not_tested("registered buffers", "NCCL declined them");
  }

  std::vector<ElementType> types_to_try() const {
    std::vector<ElementType> types = table_.types;
    if (!can_run_fp8(table_, group_, context_.self.device())) std::erase_if(types, is_fp8);
    return types;
  }

  std::vector<int> roots_to_try() const {
    if (table_.root || !has_root(table_.operation)) return {table_.root.value_or(0)};
    std::vector<int> roots(static_cast<std::size_t>(group_.min(team_.size())));
    std::iota(roots.begin(), roots.end(), 0);
    return roots;
  }

  void sweep(CollectiveTrial trial) {
    for (std::int64_t cycle = 0; table_.cycles == 0 || cycle < table_.cycles; ++cycle) {
      for (std::size_t size = table_.smallest_bytes; size <= table_.largest_bytes; size = next_size(size)) {
        trial.size_bytes = size;
        add_row(trial);
      }
    }
  }

  std::size_t next_size(std::size_t size) const {
    return table_.step_factor > 1 ? std::max(size * table_.step_factor, size + 1) : size + table_.step_bytes;
  }

  void add_row(const CollectiveTrial& trial) {
    const TrialLayout layout = layout_of(trial, team_.size());
    const NcclRow row{.size_bytes = layout.size_bytes(),
                      .count = layout.block_bytes / element_bytes(trial.type),
                      .type = type_names[static_cast<int>(trial.type)],
                      .reduction = reduces(trial.operation) ? reduction_names[static_cast<int>(trial.how)] : "none",
                      .root = has_root(trial.operation) ? trial.root : -1,
                      .out_of_place = measure(trial, /*in_place=*/false),
                      .in_place = measure(trial, /*in_place=*/true)};
    for (const auto& output : outputs_) output->add(row);
    ++rows_;
  }

  // An operation with no in-place form is run again as it is, and not checked.
  NcclRow::Half measure(CollectiveTrial trial, bool in_place) {
    const Pacing& pacing = table_.pacing;
    trial.in_place = in_place && works_in_place(trial.operation);
    prepare(trial);
    exerciser_.run(*link_, trial, table_.warm_ups + 1, group_,
                   {.aggregated = pacing.aggregated, .timeout = pacing.timeout});
    group_.barrier();
    const Seconds time = average(exerciser_.run(*link_, trial, table_.iterations, group_, pacing));
    const double bus_rate = bus_bandwidth(trial, team_.size(), time);
    bus_bandwidth_sum_ += bus_rate;
    if (!in_place && rows_ < most_rows_recorded) {
      recorder_.measure(trial, {layout_of(trial, team_.size()).size_bytes(), time, bus_rate});
    }

    NcclRow::Half half{time.count() * 1e6, algorithm_bandwidth(trial, team_.size(), time), bus_rate};
    if (table_.checks > 0 && trial.in_place == in_place) half.wrong = count_wrong(trial);
    return half;
  }

  void prepare(CollectiveTrial& trial) {
    trial.seed = context_.seed + ++preparations_;
    exerciser_.prepare(*link_, trial);
  }

  Seconds average(Seconds mine) const {
    switch (table_.averaging) {
      case Averaging::first_rank: return group_.broadcast(mine);
      case Averaging::fastest: return Seconds(group_.min(mine.count()));
      case Averaging::slowest: return Seconds(group_.max(mine.count()));
      default: return Seconds(group_.sum(mine.count()) / group_.size());
    }
  }

  // A result in place is right only after a single operation. With -G that goes through a graph too.
  std::uint64_t count_wrong(CollectiveTrial trial) {
    const Pacing once{.graph_launches = std::min(table_.pacing.graph_launches, 1), .timeout = table_.pacing.timeout};
    for (int check = 0; check < table_.checks; ++check) {
      prepare(trial);
      exerciser_.run(*link_, trial, 1, group_, once);
      const Mismatch mine = exerciser_.verify(*link_, trial);
      const auto count = static_cast<std::uint64_t>(group_.sum(static_cast<double>(mine.count)));
      if (count == 0) continue;
      const std::optional<Corruption> corruption = find_corruption(team_, trial, mine);
      if (corruption && !std::exchange(has_recorded_corruption_, true)) recorder_.record(trial, *corruption);
      wrong_ += count;
      return count;
    }
    return 0;
  }

  const NcclTable& table_;
  const CheckContext& context_;
  const Group& group_;
  std::vector<std::unique_ptr<NcclOutput>> outputs_;
  Group team_;
  Exerciser exerciser_;
  std::unique_ptr<Communicator> link_;
  collectives_check::GroupRecorder recorder_;
  std::uint64_t preparations_ = 0;
  std::uint64_t wrong_ = 0;
  std::uint64_t rows_ = 0;
  double bus_bandwidth_sum_ = 0;
  bool has_recorded_corruption_ = false;
};

void refuse_ranks_without_gpus(const Roster& roster) {
  const auto without = std::ranges::find_if(roster, [](const RankInfo& rank) { return !rank.gpu; });
  if (without == roster.end()) return;
  const auto on_its_host = [&](const RankInfo& rank) { return rank.gpu && rank.host == without->host; };
  throw SetupError(fmt::format("there is no GPU for rank {}: {} shows only {}", without->rank, without->host,
                               counted(std::ranges::count_if(roster, on_its_host), "GPU")));
}

// For each of the two buffers.
std::size_t room_bytes_on(const Device& device) { return device.free_bytes() / 20 * 9; }

void refuse_what_cannot_run(const NcclTable& table, const CheckContext& context) {
  if (table.needs_gpu_for_each_rank) refuse_ranks_without_gpus(context.self.neighbours);
  const std::optional<Group> group = context.compute_group();
  if (!group) return;
  const Device& device = context.self.device();
  if (const int ranks = group->split(table.colour).size(); table.root >= ranks) {
    throw SetupError(fmt::format("--root: there is no rank {} among {}", *table.root, counted(ranks, "rank")));
  }
  if (needs_nccl_itself(table) && !device.is_gpu()) throw SetupError("-G and -R need GPUs");
  if (std::ranges::all_of(table.types, is_fp8) && !can_run_fp8(table, *group, device)) {
    throw SetupError("--datatype: reducing 8-bit floats needs NCCL 2.24 and Hopper, or later ones");
  }
  const std::size_t needed_bytes = table.shrinks_to_fit ? table.smallest_bytes : table.largest_bytes;
  if (needed_bytes > room_bytes_on(device)) {
    throw SetupError(fmt::format("{}: two buffers of {} do not fit; the most is {}",
                                 table.shrinks_to_fit ? "--minbytes" : "--maxbytes", format_bytes(needed_bytes),
                                 format_bytes(room_bytes_on(device))));
  }
}

// Collective.
NcclTable shrunk_to_fit(NcclTable table, const Group& group, const Device& device) {
  const auto room_bytes = static_cast<std::size_t>(group.min(static_cast<double>(room_bytes_on(device))));
  if (!table.shrinks_to_fit || table.largest_bytes <= room_bytes) return table;
  table.largest_bytes = std::max(room_bytes, table.smallest_bytes);
  if (group.leads()) fmt::print("#\n# Reducing maxBytes to {} due to memory limitation\n", table.largest_bytes);
  return table;
}

void run_table(const NcclTable& table, const CheckContext& context) {
  // A script that reads only the table would take that of the other ranks for the whole job's.
  if (std::cmp_less(context.group.size(), context.self.job_size.ranks)) {
    if (context.group.leads()) context.recorder.unfinished("some ranks could not take part, so there is no table");
    return;
  }
  const std::optional<Group> group = context.compute_group();
  if (group) TableRun(shrunk_to_fit(table, *group, context.self.device()), context, *group).run();
}

}  // namespace

Check nccl_table_check(const NcclTable& table) {
  return {.name = "collectives",
          .seconds = collectives_check::describe().seconds,
          .preflight = [table](const CheckContext& context) { refuse_what_cannot_run(table, context); },
          .run = [table](const CheckContext& context) { run_table(table, context); }};
}

}  // namespace clusterstress
