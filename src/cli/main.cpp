#include <fmt/core.h>

#include <filesystem>
#include <map>
#include <thread>

#include "collectives/world/launch.hpp"
#include "src/cli/commands.hpp"
#include "src/verdict/report.hpp"
#include "topology/device/blas_kernels.hpp"

namespace clusterstress {
namespace {

// Through a link with another tool's name, the program is the command that stands in for that tool.
Arguments with_command_of(const std::string& name, Arguments arguments) {
  Arguments implied;
  if (name == "gpu_burn" || name == "gpu-burn") {
    implied = {"burn"};
  } else if (name == "xhpl") {
    implied = {"hpl"};
    if (arguments.empty() || arguments.front().starts_with('-')) implied.emplace_back("HPL.dat");
  } else if (name.ends_with("_perf") || name.ends_with("_perf_mpi")) {
    implied = {"nccl", name.substr(0, name.rfind("_perf")), "--gpu-for-each-rank", "--shrink-to-fit"};
  }
  arguments.insert(arguments.begin(), implied.begin(), implied.end());
  return arguments;
}

int dispatch(const Arguments& arguments) {
  const std::map<std::string, int (*)(const Arguments&)> commands{
      {"report", report_command}, {"compare", compare_command}, {"config", config_command}, {"plan", plan_command},
      {"fabric", fabric_command}, {"hpl", hpl_command},         {"burn", burn_command},     {"nccl", nccl_command}};
  const auto command = arguments.empty() ? commands.end() : commands.find(arguments.front());
  if (command == commands.end()) return run_command(arguments);
  return command->second({arguments.begin() + 1, arguments.end()});
}

// Every rank reads the same command line and finds the same fault, so one speaks. The first to exit makes the launcher
// kill the rest, so the others give it time, and speak only if they turn out to be alone with the fault.
int complain(const std::exception& error, Verdict verdict) {
  if (!speaks_for_the_job()) std::this_thread::sleep_for(std::chrono::seconds(10));
  fmt::print(stderr, "clusterstress: {}\n", printable(error.what()));
  return static_cast<int>(verdict);
}

}  // namespace
}  // namespace clusterstress

int main(int argc, char** argv) {
  using namespace clusterstress;
  choose_blas_kernels();
  try {
    return dispatch(with_command_of(std::filesystem::path(argv[0]).filename(), {argv + 1, argv + argc}));
  } catch (const SetupError& error) {
    return complain(error, Verdict::setup);
  } catch (const std::exception& error) {
    return complain(error, Verdict::incomplete);
  }
}
