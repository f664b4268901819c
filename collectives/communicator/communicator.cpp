#include "collectives/communicator/communicator.hpp"

#include "base/build.hpp"
#include "base/errors.hpp"
#include "collectives/communicator/implementations.hpp"

namespace clusterstress {

Communicator::Pending Communicator::repeat(Queue& queue, int times, const std::function<Pending()>& operation) {
  for (int time = 1; time < times; ++time) operation()->precede(queue);
  return operation();
}

Communicator::Pending Communicator::aggregate(Queue& queue, int times, const std::function<Pending()>& operation) {
  for (int time = 1; time < times; ++time) {
    if (const Pending transfer = operation()) transfer->precede(queue);
  }
  return operation();
}

bool Communicator::register_memory(Bytes /*memory*/, Registration /*kind*/) {
  throw SetupError("only NCCL can register buffers");
}

std::unique_ptr<Communicator> make_communicator(const Group& group, Device& device, bool shared_gpus,
                                                std::optional<int> most_multiprocessors) {
  if (group.size() == 1) return make_lone_communicator(group.monitor(), device.is_gpu() ? "nccl" : "mpi");
  if constexpr (built_with_cuda) {
    if (device.is_gpu()) {
      device.attach_thread();
      return make_nccl_communicator(group, shared_gpus, most_multiprocessors);
    }
  }
  return make_mpi_communicator(group);
}

}  // namespace clusterstress
