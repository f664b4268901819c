// Preloaded, this makes CUDA list the GPUs whose PCI bus numbers are in LISTED_GPUS, such as "1,2". None can be opened.
#include <cuda_runtime_api.h>

#include <cstdlib>
#include <cstring>
#include <sstream>
#include <string>
#include <vector>

namespace {

std::vector<int> listed_buses() {
  const char* const variable = std::getenv("LISTED_GPUS");
  std::istringstream list(variable == nullptr ? "" : variable);
  std::vector<int> buses;
  for (std::string bus; std::getline(list, bus, ',');) buses.push_back(std::stoi(bus));
  return buses;
}

}  // namespace

cudaError_t cudaGetDeviceCount(int* count) {
  *count = static_cast<int>(listed_buses().size());
  return *count == 0 ? cudaErrorNoDevice : cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {};
  properties->pciBusID = listed_buses().at(device);
  properties->uuid.bytes[0] = static_cast<char>(properties->pciBusID);
  std::strncpy(properties->name, "Listed GPU", sizeof properties->name);
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int /*device*/) { return cudaErrorDevicesUnavailable; }
