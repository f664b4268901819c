#pragma once

#include <string>
#include <vector>

#include "src/records/recorder.hpp"
#include "src/run/station.hpp"
#include "topology/sensors/kernel_log.hpp"
#include "topology/sensors/sampler.hpp"

// What the sensor watch and the health check both use to turn readings into records.

namespace clusterstress {

// Each GPU has one rank that speaks for it: the first that uses it, or else the first of the host.
bool speaks_for_gpu(const Station& station, const std::string& pci);

// A fact of kind "xid". `when` is "before" or "during" the run.
void record_xid(const XidEvent& event, std::string_view when, Recorder& recorder);

// The governor of the rank's first core and its limits. Empty where the kernel does not set the clock.
Fields clock_policy_labels(const Station& station, const std::string& sysfs_root);

// One phase's samples, as measurements and a fact of kind "gpu_slowdown" if there was any.
void record_gpu_samples(const std::vector<Sample>& samples, Recorder& recorder);
void record_cpu_samples(const std::vector<Sample>& samples, const Fields& clock_policy, Recorder& recorder);
// The same as facts of kind "series", for charts.
void record_series(const std::vector<Sample>& samples, Recorder& recorder);

}  // namespace clusterstress
