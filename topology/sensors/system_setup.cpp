#include "topology/sensors/system_setup.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "topology/sensors/pci_bus.hpp"

namespace clusterstress {
namespace {

bool may_open(const std::string& device) { return access(device.c_str(), R_OK | W_OK) == 0; }

bool may_lock_any_amount() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return syscall(SYS_capget, &header, sets.data()) == 0 && (sets[0].effective & CAP_TO_MASK(CAP_IPC_LOCK)) != 0;
}

// The first setting of a name wins, as it does in NCCL.
void add_setting(std::map<std::string, std::string>& variables, std::string_view setting) {
  const std::size_t equals = setting.find('=');
  if (equals == std::string_view::npos || !(setting.starts_with("NCCL_") || setting.starts_with("UCX_"))) return;
  variables.emplace(setting.substr(0, equals), trim(setting.substr(equals + 1)));
}

// Empty if the loader cannot find it.
std::string describe_library(const std::string& name) {
  void* const library = dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (library == nullptr) return "";
  link_map* loaded = nullptr;
  struct stat status {};
  const bool found = dlinfo(library, RTLD_DI_LINKMAP, &loaded) == 0 && stat(loaded->l_name, &status) == 0;
  std::string description =
      found ? fmt::format("{} ({} bytes)", link_target_name(loaded->l_name), status.st_size) : name;
  dlclose(library);
  return description;
}

}  // namespace

LockedMemory locked_memory() {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return {};
  return {limit.rlim_cur, may_lock_any_amount()};
}

std::vector<RdmaAdapter> list_rdma_adapters(const std::string& sysfs_root) {
  std::vector<RdmaAdapter> adapters;
  for (const std::string& name : list_folder(sysfs_root + "/class/infiniband")) {
    const std::string folder = fmt::format("{}/class/infiniband/{}", sysfs_root, name);
    const std::string parent = link_target_name(folder + "/device");
    adapters.push_back({name, is_pci_address(parent) ? parent : "", !resolve_path(folder + "/device/physfn").empty(),
                        list_folder(folder + "/ports").size()});
  }
  return adapters;
}

Reading<bool> can_open_verbs(const std::string& sysfs_root) {
  if (resolve_path(sysfs_root + "/../dev").empty()) return Unknown{"no dev folder lies beside --sysfs-root"};
  const std::string folder = sysfs_root + "/../dev/infiniband/";
  const std::vector<std::string> names = list_folder(folder);
  return std::any_of(names.begin(), names.end(),
                     [&](const std::string& name) { return name.starts_with("uverbs") && may_open(folder + name); });
}

bool is_gpu_hidden(const std::string& sysfs_root, const std::string& pci) {
  // A container's runtime blanks out the entries of the GPUs that it holds back.
  const std::string gpus = sysfs_root + "/../proc/driver/nvidia/gpus/";
  if (resolve_path(gpus).empty()) return false;
  const std::string information = read_file(gpus + pci + "/information", 64 * KiB).value_or("");
  for (const std::string_view line : split_lines(information)) {
    if (!line.starts_with("Device Minor:")) continue;
    return !may_open(fmt::format("{}/../dev/nvidia{}", sysfs_root, split_words(line).back()));
  }
  return information.empty();
}

std::string kernel_release() {
  utsname system{};
  return uname(&system) == 0 ? system.release : "";
}

std::map<std::string, std::string> communication_variables() {
  std::map<std::string, std::string> variables;
  for (char** setting = environ; *setting != nullptr; ++setting) add_setting(variables, *setting);
  std::string own_file = environment_variable("NCCL_CONF_FILE");
  if (own_file.empty()) own_file = environment_variable("HOME") + "/.nccl.conf";
  for (const std::string& path : {own_file, std::string("/etc/nccl.conf")}) {
    const std::string text = read_file(path, 64 * KiB).value_or("");
    for (const std::string_view line : split_lines(text)) add_setting(variables, line);
  }
  return variables;
}

std::vector<std::string> nccl_plugins() {
  constexpr std::array<std::array<const char*, 2>, 3> kinds{
      {{"net", "NCCL_NET_PLUGIN"}, {"tuner", "NCCL_TUNER_PLUGIN"}, {"profiler", "NCCL_PROFILER_PLUGIN"}}};
  std::map<std::string, std::string> variables = communication_variables();
  std::vector<std::string> plugins;
  for (const auto& [kind, variable] : kinds) {
    // A choice is a library's name, or the end of one.
    std::vector<std::string> names;
    for (const std::string_view choice : split(variables[variable], ',')) {
      names.insert(names.end(), {std::string(choice), fmt::format("libnccl-{}-{}.so", kind, choice)});
    }
    if (names.empty()) names.push_back(fmt::format("libnccl-{}.so", kind));
    for (const std::string& name : names) {
      if (std::string plugin = name.empty() ? "" : describe_library(name); !plugin.empty()) plugins.push_back(plugin);
    }
  }
  return plugins;
}

}  // namespace clusterstress
