#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace clusterstress {

enum class Profile { quick, standard, acceptance, soak };
enum class DeviceChoice { automatic, gpu, cpu };

inline std::vector<std::string> profile_names() { return {"quick", "standard", "acceptance", "soak"}; }

struct GridShape {
  int rows = 1;
  int columns = 1;
};

// The options of a run, as `clusterstress --help` describes them.
struct Options {
  Profile profile = Profile::standard;
  std::vector<std::string> checks;
  std::vector<std::string> skip;
  Seconds duration{8 * 3600};
  bool stop_on_failure = false;
  double time_scale = 1;

  std::string output;
  std::string config;
  std::string baseline;
  std::string expected_hosts;

  DeviceChoice device = DeviceChoice::automatic;
  bool share_gpus = false;

  std::optional<Seconds> burn_time;
  std::vector<std::string> precisions;  // Empty for all that the device has.

  std::optional<std::int64_t> hpl_n;
  std::optional<int> hpl_nb;
  std::optional<GridShape> hpl_grid;

  std::vector<std::string> ports;
  std::string switch_topology;
  bool all_pairs = false;

  Seconds stall_timeout{120};
  std::string sysfs_root = "/sys";
  std::string kernel_log;  // Empty for the kernel's own buffer.
  std::vector<std::string> inject;
  std::optional<std::uint64_t> seed;
  bool verbose = false;
};

}  // namespace clusterstress
