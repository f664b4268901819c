#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "collectives/world/launch.hpp"
#include "src/cli/catalogue.hpp"
#include "src/cli/commands.hpp"
#include "src/cli/nccl_split.hpp"
#include "src/cli/nccl_table.hpp"
#include "src/cli/own_ranks.hpp"
#include "src/cli/run_options.hpp"
#include "src/cli/shown_gpus.hpp"
#include "src/report/report_files.hpp"
#include "src/run/job.hpp"

namespace clusterstress {
namespace {

constexpr const char* nccl_summary =
    "One verified sweep over all ranks, with nccl-tests' flags and table: NCCL on GPUs, MPI on CPUs.";

constexpr const char* nccl_examples = R"(Examples:
  clusterstress nccl all_reduce -b 8 -e 128M -f 2 -g 8
  mpirun -np 16 clusterstress nccl all_reduce -b 8 -e 8G -f 2 -g 1
  srun clusterstress nccl alltoall -b 1M -e 1G -f 4 -d bfloat16

Standard output holds the table alone. Anything but a pass is explained on standard error.)";

constexpr double largest_size_bytes = 1024.0 * GiB;
constexpr int most_gpus_of_a_node = 64;

// "4096", "8K", "1.5G" or "8GB".
std::size_t parse_size(const std::string& text) {
  std::string_view digits = text;
  if (digits.size() > 1 && std::toupper(static_cast<unsigned char>(digits.back())) == 'B') digits.remove_suffix(1);
  const std::size_t unit = digits.empty() ? std::string::npos : std::string_view("KkMmGg").find(digits.back());
  if (unit != std::string::npos) digits.remove_suffix(1);
  const double size =
      parse_number<double>(digits).value_or(-1) * (unit == std::string::npos ? 1 : KiB << (unit / 2 * 10));
  if (size >= 0 && size <= largest_size_bytes) return static_cast<std::size_t>(size);
  throw SetupError(fmt::format("expected a size up to 1024G, such as 4096, 8K or 1.5G, not \"{}\"", printable(text)));
}

template <class Enum>
Enum parse_name(std::string_view text, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, text);
  if (found != names.end()) return static_cast<Enum>(found - names.begin());
  throw SetupError(
      fmt::format("expected one of {}, not \"{}\"", join({names.begin(), names.end()}, ", "), printable(text)));
}

template <class Enum>
std::vector<Enum> parse_name_or_all(std::string_view text, std::span<const std::string_view> names) {
  if (text != "all") return {parse_name<Enum>(text, names)};
  std::vector<Enum> all;
  for (const std::string_view name : names) all.push_back(parse_name<Enum>(name, names));
  return all;
}

// Also takes the names of nccl-tests' programs, such as all_reduce_perf.
Operation parse_operation(std::string text) {
  if (text.ends_with("_perf")) text.resize(text.rfind('_'));
  std::ranges::replace(text, '-', '_');
  return parse_name<Operation>(text == "all_to_all" ? "alltoall" : text, operation_names);
}

void add_size_options(CommandLine& line, NcclTable& table) {
  line.option("-b,--minbytes", "SIZE", "The first size (default 32M)",
              [&](auto& text) { table.smallest_bytes = parse_size(text); });
  line.option("-e,--maxbytes", "SIZE", "The last size (default 32M)",
              [&](auto& text) { table.largest_bytes = parse_size(text); });
  line.option("-i,--stepbytes", "SIZE", "Add this to each size (default 1M)", [&](auto& text) {
    table.step_bytes = parse_size(text);
    if (table.step_bytes == 0) throw SetupError("a step of nothing would never end");
  });
  line.option("-f,--stepfactor", "N", "Multiply each size by this instead",
              [&](auto& text) { table.step_factor = number_in(text, 1, 1 << 20); });
  line.flag("--shrink-to-fit", table.shrinks_to_fit, "Leave out the sizes that do not fit, rather than refuse them");
}

void add_data_options(CommandLine& line, NcclTable& table) {
  line.option("-d,--datatype", "TYPE", "[u]int8|32|64, half, bfloat16, float (default), double, f8e4m3, f8e5m2 or all",
              [&](auto& text) { table.types = parse_name_or_all<ElementType>(text, type_names); });
  line.option("-o,--op", "OP", "sum (default), prod, min, max, avg or all",
              [&](auto& text) { table.reductions = parse_name_or_all<Reduction>(text, reduction_names); });
  line.option("-r,--root", "RANK|all", "For broadcast, reduce, gather and scatter (default 0)", [&](auto& text) {
    table.root = text == "all" || text == "-1" ? std::nullopt : std::optional(number_in(text, 0));
  });
  line.option("-R,--local_register", "0|1|2", "Register the buffers with NCCL: 1 locally, 2 symmetrically",
              [&](auto& text) { table.registration = static_cast<Registration>(number_in(text, 0, 2)); });
}

void add_pace_options(CommandLine& line, NcclTable& table, Options& options) {
  Pacing& pacing = table.pacing;
  line.option("-n,--iters", "N", "Timed iterations at each size (default 20)",
              [&](auto& text) { table.iterations = number_in(text, 1); });
  line.option("-w,--warmup_iters", "N", "Untimed iterations before those (default 1)",
              [&](auto& text) { table.warm_ups = number_in(text, 0, 1 << 30); });
  line.option("-c,--check", "N", "Verified operations after them (default 1)",
              [&](auto& text) { table.checks = number_in(text, 0); });
  line.option("-m,--agg_iters", "N", "Operations in each iteration, as one NCCL group (default 1)",
              [&](auto& text) { pacing.aggregated = number_in(text, 1, 1 << 16); });
  line.option("-z,--blocking", "0|1|2|3",
              "After each iteration: 1 wait and barrier, 2 wait, 3 wait and untimed barrier",
              [&](auto& text) { pacing.blocking = static_cast<Blocking>(number_in(text, 0, 3)); });
  line.option("-G,--cudagraph", "N", "Capture the iterations as a CUDA graph, and launch it N times",
              [&](auto& text) { pacing.graph_launches = number_in(text, 0); });
  line.option("-N,--run_cycles", "N", "Go through the sizes N times (default 1), or with 0 until stopped",
              [&](auto& text) { table.cycles = number_in(text, 0); });
  line.option("-T,--timeout", "SECONDS", "Give up if the iterations at one size take longer", [&](auto& text) {
    const Seconds timeout(number_in(text, 0));
    if (timeout > Seconds(0)) pacing.timeout = timeout;
    options.stall_timeout = std::max(options.stall_timeout, timeout);
  });
}

void add_rank_options(CommandLine& line, NcclTable& table) {
  line.option("-g,--ngpus", "N", "Use N GPUs of this node, by starting a rank for each (default 1)",
              [&](auto& text) { table.gpus = number_in(text, 1, most_gpus_of_a_node); });
  line.option("-t,--nthreads", "N", "Use N times as many (default 1)",
              [&](auto& text) { table.threads = number_in(text, 1, most_gpus_of_a_node); });
  line.option("-p,--parallel_init", "0|1", "Say in the header that ranks start NCCL side by side, as they always do",
              [&](auto& text) { table.starts_in_parallel = number_in(text, 0, 1) == 1; });
  line.flag("--gpu-for-each-rank", table.needs_gpu_for_each_rank, "Refuse to run if a rank has no GPU");
}

void add_output_options(CommandLine& line, NcclTable& table) {
  line.option("-a,--average", "0|1|2|3", "Show rank 0's time, the mean (default), the least or the most",
              [&](auto& text) { table.averaging = static_cast<Averaging>(number_in(text, 0, 3)); });
  line.option("-J,--output_file", "FILE.json", "Also write the table as JSON", [&](const std::string& text) {
    if (!text.ends_with(".json")) throw SetupError("the name must end in .json");
    table.json_path = text;
  });
}

// Scripts spell these out with their defaults.
void add_unsupported_options(CommandLine& line) {
  for (const char* name : {"-y,--stream_null", "-C,--report_cputime"}) {
    line.option(name, "0", "Accepted only as 0", [](auto& text) { number_in(text, 0, 0); });
  }
}

template <class Number>
std::optional<Number> number_from_environment(const char* variable, Number least, Number most) {
  const std::string text = environment_variable(variable);
  try {
    return text.empty() ? std::nullopt : std::optional(number_in(text, least, most));
  } catch (const SetupError& error) {
    throw SetupError(fmt::format("{}: {}", variable, error.what()));
  }
}

std::optional<int> first_gpu() { return number_from_environment("NCCL_TESTS_DEVICE", 0, 1023); }

void refuse_contradictions(const NcclTable& table) {
  if (table.smallest_bytes > table.largest_bytes) {
    throw SetupError(fmt::format("--minbytes ({}) is above --maxbytes ({})", format_bytes(table.smallest_bytes),
                                 format_bytes(table.largest_bytes)));
  }
  if (table.pacing.graph_launches > 0 && table.pacing.blocking != Blocking::none) {
    throw SetupError("a CUDA graph (-G) cannot hold a wait (-z)");
  }
  if (table.gpus_of_a_launch() > most_gpus_of_a_node) {
    throw SetupError(fmt::format("-g and -t ask for {} GPUs of one node", table.gpus_of_a_launch()));
  }
}

// Where nccl-tests has one process drive several GPUs, each GPU gets a rank, so that a fault is held against its own.
[[noreturn]] void start_a_rank_for_each_gpu(const NcclTable& table, const Options& options, Arguments arguments) {
  const int gpus = table.gpus_of_a_launch();
  if (detect_launch().value_or(Launch{}).fewest_ranks > 1) {
    throw SetupError(fmt::format(
        "under a launcher each rank drives one GPU; pass -g 1 -t 1, and start {0} times as many ranks, as with srun "
        "--ntasks-per-node={0} or mpirun -N {0}",
        gpus));
  }
  if (!options.share_gpus) show_only_gpus(first_gpu().value_or(0), gpus, "-g");
  arguments.insert(arguments.begin(), "nccl");
  restart_as_ranks(gpus, arguments);
}

}  // namespace

int nccl_command(const Arguments& arguments) {
  Job job{.catalogue = catalogue(), .is_front_end = true};
  NcclTable table{.arguments = arguments};
  std::optional<Operation> operation;
  const std::string operations = join({operation_names.begin(), operation_names.end()}, ", ");
  CommandLine command_line("clusterstress nccl", nccl_summary, nccl_examples);
  command_line.option("OPERATION", "", operations, [&](auto& text) { operation = parse_operation(text); });
  add_size_options(command_line, table);
  add_data_options(command_line, table);
  add_pace_options(command_line, table, job.options);
  add_rank_options(command_line, table);
  add_output_options(command_line, table);
  add_unsupported_options(command_line);
  add_job_options(command_line, job.options);
  if (!command_line.parse(arguments)) return 0;
  if (!operation) throw SetupError("name an operation: " + operations);
  table.operation = *operation;
  table.least_bus_bandwidth = number_from_environment("NCCL_TESTS_MIN_BW", 0.0, 1e6);
  refuse_contradictions(table);

  if (table.gpus_of_a_launch() == 1) {
    const Launch launch = detect_launch().value_or(Launch{});
    table.colour = colour_from_environment(launch.rank);
    // Among several ranks, placement gives each its own GPU.
    const std::optional<int> gpu = launch.ranks == 1 ? first_gpu() : std::nullopt;
    if (gpu) show_only_gpus(*gpu, 1, "NCCL_TESTS_DEVICE");
  } else if (!is_own_rank()) {
    start_a_rank_for_each_gpu(table, job.options, arguments);
  }
  table.needs_gpu_for_each_rank =
      job.options.device != DeviceChoice::cpu && (table.needs_gpu_for_each_rank || table.gpus_of_a_launch() > 1);
  if (table.needs_gpu_for_each_rank) job.options.device = DeviceChoice::gpu;

  // A communicator that can be aborted starts a thread for every call, which would show in the small sizes. With one
  // group there is nothing to go on to after an abort, and the watchdog still ends a hang.
  setenv("NCCL_COMM_BLOCKING", "1", /*replace=*/0);
  job.checks = {nccl_table_check(table)};
  job.present = [](const Report& report, const std::string& folder) {
    if (report.verdict != Verdict::pass)
      fmt::print(stderr, "{}", render_summary(report, catalogue().reports(), folder));
  };
  job.settings = command_line.settings();
  return run_job(job);
}

}  // namespace clusterstress
