// A libnvidia-ml.so.1 whose GPUs are folders, for the faults that no healthy card will show.
//
// $STAND_IN_NVML holds gpu0, gpu1 and so on, at the PCI addresses 0000:01:00.0, 0000:02:00.0 and so on. Each is a
// healthy H100 until a file in its folder says otherwise. The file is named after a value below, and holds one of:
//
//   7          that value
//   +7         a count that grows by 7 each time it is read
//   error 3    the nvmlReturn_t to give instead
//   sleep 2    the seconds to block before giving the healthy value
//
// A file named "all" stands in for every value.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <mutex>
#include <string>
#include <type_traits>

struct nvmlEventSet_st {
  nvmlDevice_t device = nullptr;
  int waits = 0;
};

namespace {

unsigned index_of(nvmlDevice_t device) { return static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(device)) - 1; }

std::string folder_of(unsigned index) {
  const char* const root = std::getenv("STAND_IN_NVML");
  return std::string(root == nullptr ? "" : root) + "/gpu" + std::to_string(index) + '/';
}

std::uint64_t times_read(const std::string& path) {
  static std::mutex mutex;
  static std::map<std::string, std::uint64_t> reads;
  const std::lock_guard lock(mutex);
  return reads[path]++;
}

template <class T>
nvmlReturn_t give(nvmlDevice_t device, const char* name, std::uint64_t healthy, T* result) {
  const std::string folder = folder_of(index_of(device));
  std::ifstream file(folder + "all");
  if (!file) file.open(folder + name);
  std::string word;
  unsigned argument = 0;
  file >> word >> argument;
  if (word == "error") return static_cast<nvmlReturn_t>(argument);
  if (word == "sleep") sleep(argument);
  std::uint64_t value = word.empty() || word == "sleep" ? healthy : std::stoull(word, nullptr, 0);
  if (word.starts_with('+')) value *= times_read(folder + name);
  *result = static_cast<T>(value);
  return NVML_SUCCESS;
}

nvmlReturn_t give_text(nvmlDevice_t device, const char* name, std::uint64_t healthy, const std::string& prefix,
                       char* text, unsigned size) {
  std::uint64_t value = 0;
  const nvmlReturn_t status = give(device, name, healthy, &value);
  std::snprintf(text, size, "%s", (prefix + std::to_string(value)).c_str());
  return status;
}

}  // namespace

#define VALUE(function, Type, name, healthy)                                   \
  nvmlReturn_t function(nvmlDevice_t device, std::add_pointer_t<Type> value) { \
    return give(device, name, healthy, value);                                 \
  }

// NOLINTBEGIN(bugprone-macro-parentheses)
VALUE(nvmlDeviceGetPowerUsage, unsigned, "power_mw", 650'000)
VALUE(nvmlDeviceGetEnforcedPowerLimit, unsigned, "power_limit_mw", 700'000)
VALUE(nvmlDeviceGetPowerManagementDefaultLimit, unsigned, "default_power_limit_mw", 700'000)
VALUE(nvmlDeviceGetCurrentClocksThrottleReasons, unsigned long long, "throttle", nvmlClocksThrottleReasonSwPowerCap)
VALUE(nvmlDeviceGetCurrPcieLinkGeneration, unsigned, "generation", 5)
VALUE(nvmlDeviceGetMaxPcieLinkGeneration, unsigned, "best_generation", 5)
VALUE(nvmlDeviceGetCurrPcieLinkWidth, unsigned, "width", 16)
VALUE(nvmlDeviceGetMaxPcieLinkWidth, unsigned, "best_width", 16)
VALUE(nvmlDeviceGetPcieReplayCounter, unsigned, "pcie_replays", 1)
// NOLINTEND(bugprone-macro-parentheses)

nvmlReturn_t nvmlInit_v2() { return std::getenv("STAND_IN_NVML") ? NVML_SUCCESS : NVML_ERROR_DRIVER_NOT_LOADED; }

const char* nvmlErrorString(nvmlReturn_t status) {
  return status == NVML_ERROR_DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Not Supported";
}

nvmlReturn_t nvmlSystemGetDriverVersion(char* text, unsigned size) {
  std::snprintf(text, size, "580.1");
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  for (*count = 0; access(folder_of(*count).c_str(), F_OK) == 0;) ++*count;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  *device = reinterpret_cast<nvmlDevice_t>(std::uintptr_t{index} + 1);
  int ignored = 0;
  return give(*device, "handle", 0, &ignored);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* text, unsigned size) {
  return give_text(device, "uuid", index_of(device), "GPU-", text, size);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char* text, unsigned size) {
  return give_text(device, "name", 3, "NVIDIA H100 80GB HBM", text, size);
}

nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t device, char* text, unsigned size) {
  return give_text(device, "serial", 1000 + index_of(device), "", text, size);
}

nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t device, char* text, unsigned size) {
  return give_text(device, "firmware", 1, "96.00.", text, size);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t* pci) {
  return give(device, "bus", index_of(device) + 1, &pci->bus);
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t* memory) {
  return give(device, "memory_bytes", 80ULL << 30, &memory->total);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t /*sensor*/, unsigned* celsius) {
  return give(device, "temperature", 60, celsius);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t /*type*/, unsigned* mhz) {
  return give(device, "clock", 1500, mhz);
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* use) {
  return give(device, "use", 100, &use->gpu);
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned* current, unsigned* /*pending*/) {
  return give(device, "mig", 0, current);
}

nvmlReturn_t nvmlDeviceGetEccMode(nvmlDevice_t device, nvmlEnableState_t* current, nvmlEnableState_t* /*pending*/) {
  return give(device, "ecc", 1, current);
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfo(nvmlDevice_t device, nvmlGpuFabricInfo_t* fabric) {
  return give(device, "fabric_state", NVML_GPU_FABRIC_STATE_COMPLETED, &fabric->state);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count, nvmlProcessInfo_t* list) {
  const nvmlReturn_t status = give(device, "process", 0, &list->pid);
  *count = list->pid == 0 ? 0 : 1;
  return status;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type,
                                         nvmlEccCounterType_t /*counter*/, unsigned long long* count) {
  return give(device, type == NVML_MEMORY_ERROR_TYPE_CORRECTED ? "ecc_corrected" : "ecc_uncorrected", 0, count);
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned* corrected, unsigned* uncorrected,
                                       unsigned* pending, unsigned* failed) {
  *corrected = 0;
  give(device, "remap_pending", 0, pending);
  give(device, "remap_failed", 0, failed);
  return give(device, "rows_remapped", 0, uncorrected);
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t* state) {
  unsigned active = 0;
  const nvmlReturn_t status = give(device, "nvlinks_up", 18, &active);
  *state = link < active ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
  return link < 18 ? status : NVML_ERROR_INVALID_ARGUMENT;
}

nvmlReturn_t nvmlDeviceGetNvLinkErrorCounter(nvmlDevice_t device, unsigned /*link*/, nvmlNvLinkErrorCounter_t counter,
                                             unsigned long long* count) {
  return give(device, counter == NVML_NVLINK_ERROR_DL_RECOVERY ? "nvlink_recoveries" : "nvlink_errors", 0, count);
}

// A field is a file such as "field82", and is unsupported without one.
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int /*count*/, nvmlFieldValue_t* field) {
  field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
  field->nvmlReturn =
      give(device, ("field" + std::to_string(field->fieldId)).c_str(), UINT64_MAX, &field->value.ullVal);
  if (field->value.ullVal == UINT64_MAX) field->nvmlReturn = NVML_ERROR_NOT_SUPPORTED;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t* set) {
  *set = new nvmlEventSet_st;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set) {
  delete set;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long /*types*/, nvmlEventSet_t set) {
  set->device = device;
  return NVML_SUCCESS;
}

// The Xid comes once, just after the listener has found that there is none.
nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t* event, unsigned /*timeout_ms*/) {
  const bool is_due = set->waits++ == 1 && give(set->device, "xid", 0, &event->eventData) == NVML_SUCCESS;
  return is_due && event->eventData != 0 ? NVML_SUCCESS : NVML_ERROR_TIMEOUT;
}
