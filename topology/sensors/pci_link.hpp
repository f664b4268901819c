#pragma once

#include <string>
#include <vector>

#include "base/reading.hpp"

namespace clusterstress {

// How wide and how fast a PCIe link is, or could be.
struct PciMode {
  int generation = 0;
  int width = 0;

  // In each direction, after line coding and before packet headers: 63.0 for Gen5 x16.
  double gb_per_s() const;
  std::string name() const;  // "Gen5 x16"

  bool operator==(const PciMode&) const = default;
};

// One link, between a device or a switch and the port above it.
struct PciLink {
  std::string lower_end;  // A PCI address.
  PciMode trained;        // A GPU lowers its generation at idle.
  PciMode lower_end_best;
  Reading<PciMode> port_best;  // A virtual machine hides the real port.

  // What both ends can do.
  PciMode best() const;
};

// The addresses of the bridges above a device, from the nearest to the root port.
std::vector<std::string> bridges_above(const std::string& sysfs_root, const std::string& pci);

// The links between a device ("0000:5f:00.0") and the CPU, the device's own first. Never empty.
Reading<std::vector<PciLink>> read_pci_path(const std::string& sysfs_root, const std::string& pci);

// What the slowest of those links carries now, in each direction.
Reading<double> pci_path_gb_per_s(const std::string& sysfs_root, const std::string& pci);

}  // namespace clusterstress
