// Turns hwloc's tree into an Inventory.
#include <fmt/core.h>
#include <hwloc.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/host_list.hpp"
#include "base/narrow.hpp"
#include "base/text.hpp"
#include "topology/inventory/inventory.hpp"

namespace clusterstress {
namespace {

constexpr unsigned nvidia_vendor = 0x10de;
constexpr unsigned display_class = 0x03;  // NVSwitches and a GPU's audio function have other classes.

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

Topology make_topology() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw SetupError("hwloc does not start");
  // Ranks of one machine may sit in different cgroups, so the one that looks must see all of it.
  hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
  hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL);
  return {topology, hwloc_topology_destroy};
}

std::vector<hwloc_obj_t> objects_of(const Topology& topology, hwloc_obj_type_t type) {
  std::vector<hwloc_obj_t> objects;
  for (hwloc_obj_t each = nullptr; (each = hwloc_get_next_obj_by_type(topology.get(), type, each)) != nullptr;) {
    objects.push_back(each);
  }
  return objects;
}

CpuSet to_cpu_set(hwloc_const_bitmap_t bitmap) {
  CpuSet cpus;
  for (int cpu = hwloc_bitmap_first(bitmap); cpu >= 0 && cpu < most_cpus; cpu = hwloc_bitmap_next(bitmap, cpu)) {
    cpus.set(cpu);
  }
  return cpus;
}

std::string info_of(hwloc_obj_t object, const std::string& name) {
  const char* const value = hwloc_obj_get_info_by_name(object, name.c_str());
  return value == nullptr ? "" : printable(trim(value));
}

TreePath path_to(hwloc_obj_t object) {
  TreePath path;
  for (hwloc_obj_t above = object->parent; above != nullptr; above = above->parent) path.push_back(above->gp_index);
  std::reverse(path.begin(), path.end());
  return path;
}

bool is_gpu_memory(hwloc_obj_t node) {
  return node->subtype != nullptr && std::strcmp(node->subtype, "GPUMemory") == 0;
}

// hwloc gives a node without CPUs (HBM, CXL, a GPU's memory) those that are near it. Linux numbers such nodes last, so
// a core's own is the first among the closest.
int numa_node_of(hwloc_obj_t core, const std::vector<hwloc_obj_t>& nodes) {
  const auto distance = [](hwloc_obj_t node) { return std::pair(hwloc_bitmap_weight(node->cpuset), node->os_index); };
  hwloc_obj_t own = nullptr;
  for (hwloc_obj_t node : nodes) {
    if (is_gpu_memory(node) || hwloc_bitmap_intersects(node->cpuset, core->cpuset) == 0) continue;
    if (own == nullptr || distance(node) < distance(own)) own = node;
  }
  return own == nullptr ? Core::no_numa_node : static_cast<int>(own->os_index);
}

std::vector<Core> find_cores(const Topology& topology, const std::vector<hwloc_obj_t>& nodes) {
  const auto above = [&](hwloc_obj_t object, hwloc_obj_type_t type) {
    return hwloc_get_ancestor_obj_by_type(topology.get(), type, object);
  };
  // The kinds of a hybrid processor differ in their caches.
  const auto cache_bytes = [&](hwloc_obj_t cpu) {
    hwloc_obj_t cache = above(cpu, HWLOC_OBJ_L2CACHE);
    return cache == nullptr ? 0 : cache->attr->cache.size;
  };
  const std::vector<hwloc_obj_t> cpus = objects_of(topology, HWLOC_OBJ_PU);
  std::vector<Core> cores;
  for (hwloc_obj_t cpu : cpus) {
    hwloc_obj_t core = above(cpu, HWLOC_OBJ_CORE);
    const CpuSet threads = to_cpu_set((core == nullptr ? cpu : core)->cpuset);
    if (threads.none() || (!cores.empty() && cores.back().cpus == threads)) continue;
    hwloc_obj_t socket = above(cpu, HWLOC_OBJ_PACKAGE);
    const bool numbered = socket != nullptr && socket->os_index != HWLOC_UNKNOWN_INDEX;
    cores.push_back(
        {.cpus = threads,
         .socket = socket == nullptr ? 0 : static_cast<int>(numbered ? socket->os_index : socket->logical_index),
         .numa_node = numa_node_of(cpu, nodes),
         .of_second_kind = cache_bytes(cpu) != cache_bytes(cpus.front()),
         .path = path_to(cpu)});
  }
  return cores;
}

std::vector<BusGpu> find_gpus(const Topology& topology) {
  std::vector<BusGpu> gpus;
  for (hwloc_obj_t device : objects_of(topology, HWLOC_OBJ_PCI_DEVICE)) {
    const auto& pci = device->attr->pcidev;
    if (pci.vendor_id != nvidia_vendor || pci.class_id >> 8 != display_class) continue;
    GpuIdentity identity{.pci = fmt::format("{:04x}:{:02x}:{:02x}.{:x}", pci.domain, pci.bus, pci.dev, pci.func),
                         .name = info_of(device, "PCIDevice")};
    for (hwloc_obj_t view = device->io_first_child; view != nullptr; view = view->next_sibling) {
      if (std::string model = info_of(view, "GPUModel"); !model.empty()) identity.name = std::move(model);
      if (std::string uuid = info_of(view, "NVIDIAUUID"); !uuid.empty()) identity.uuid = std::move(uuid);
    }
    gpus.push_back(
        {identity, to_cpu_set(hwloc_get_non_io_ancestor_obj(topology.get(), device)->cpuset), path_to(device)});
  }
  std::sort(gpus.begin(), gpus.end(), [](auto& left, auto& right) { return left.identity.pci < right.identity.pci; });
  return gpus;
}

std::vector<NearPort> find_ports(const Topology& topology) {
  std::vector<NearPort> ports;
  for (hwloc_obj_t adapter : objects_of(topology, HWLOC_OBJ_OS_DEVICE)) {
    if (adapter->attr->osdev.type != HWLOC_OBJ_OSDEV_OPENFABRICS || adapter->name == nullptr) continue;
    const auto is_described = [&](int port) {
      return !(info_of(adapter, fmt::format("Port{}State", port)) + info_of(adapter, fmt::format("Port{}LID", port)))
                  .empty();
    };
    for (int port = 1; port == 1 || is_described(port); ++port) {
      ports.push_back({fmt::format("{}:{}", printable(adapter->name), port), path_to(adapter)});
    }
  }
  std::sort(ports.begin(), ports.end(), [](auto& left, auto& right) { return natural_less(left.name, right.name); });
  return ports;
}

Inventory describe(const Topology& topology, const std::vector<hwloc_obj_t>& numa_nodes) {
  const std::vector<hwloc_obj_t> sockets = objects_of(topology, HWLOC_OBJ_PACKAGE);
  Inventory inventory{
      .host = info_of(hwloc_get_root_obj(topology.get()), "HostName"),
      .cpu_model = info_of(sockets.empty() ? hwloc_get_root_obj(topology.get()) : sockets.front(), "CPUModel"),
      .cores = find_cores(topology, numa_nodes),
      .gpus = find_gpus(topology),
      .ports = find_ports(topology)};
  if (inventory.cpu_model.empty()) inventory.cpu_model = "CPU";
  inventory.allowed_cpus = to_cpu_set(hwloc_topology_get_allowed_cpuset(topology.get())) & inventory.cpus();
  inventory.numa_nodes = inventory.numa_nodes_of(inventory.cpus());
  for (hwloc_obj_t node : numa_nodes) {
    if (!is_gpu_memory(node)) inventory.memory_bytes += node->attr->numanode.local_memory;
  }
  return inventory;
}

}  // namespace

Inventory take_inventory() {
  const Topology topology = make_topology();
  // These open drivers and displays, which is slow at best, and hangs on a sick GPU.
  for (const char* component : {"cuda", "nvml", "opencl", "gl", "rsmi", "levelzero"}) {
    hwloc_topology_set_components(topology.get(), HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  }
  if (hwloc_topology_load(topology.get()) != 0) {
    throw SetupError(fmt::format("hwloc cannot read this machine's topology: {}", std::strerror(errno)));
  }
  return describe(topology, objects_of(topology, HWLOC_OBJ_NUMANODE));
}

Inventory read_inventory(const std::string& xml_path) {
  std::string xml = read_input_file(xml_path, largest_topology_bytes);
  std::erase(xml, '\r');  // hwloc's built-in XML reader does not know CRLF.
  const Topology topology = make_topology();
  if (hwloc_topology_set_xmlbuffer(topology.get(), xml.c_str(), narrow<int>(xml.size() + 1)) != 0 ||
      hwloc_topology_load(topology.get()) != 0) {
    throw SetupError(fmt::format(
        "{} is not a topology that hwloc " HWLOC_VERSION
        " can read. Save one with `lstopo node.xml`, or set HWLOC_XML_VERBOSE=1 to see what is wrong with this one",
        printable(xml_path)));
  }
  std::vector<hwloc_obj_t> numa_nodes = objects_of(topology, HWLOC_OBJ_NUMANODE);
  std::erase_if(numa_nodes, [&](hwloc_obj_t node) {
    return hwloc_bitmap_isset(hwloc_topology_get_allowed_nodeset(topology.get()), node->os_index) == 0;
  });
  return describe(topology, numa_nodes);
}

}  // namespace clusterstress
