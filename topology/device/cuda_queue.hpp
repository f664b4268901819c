#pragma once

#include <memory>

#include "topology/device/device.hpp"

namespace clusterstress {

// A queue on the calling thread's GPU.
std::unique_ptr<Queue> make_cuda_queue(Priority priority);

}  // namespace clusterstress
