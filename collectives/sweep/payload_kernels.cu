#include <algorithm>

#include "collectives/sweep/payload.hpp"
#include "collectives/sweep/payload_kernels.hpp"
#include "topology/device/cuda.hpp"

namespace clusterstress {
namespace {

constexpr unsigned threads = 256;

unsigned grid_for(std::size_t count) { return static_cast<unsigned>(std::min<std::size_t>(count / threads + 1, 8192)); }
__device__ std::size_t first_element() { return std::size_t{blockIdx.x} * threads + threadIdx.x; }

template <class T>
__global__ void write_payload(TrialPayload<T> payload, BitsOf<T>* in, std::size_t count) {
  for (std::size_t i = first_element(); i < count; i += gridDim.x * threads) in[i] = payload.input(i);
}

template <class T>
__global__ void compare_payload(TrialPayload<T> payload, const BitsOf<T>* out, std::size_t count,
                                unsigned long long* tally) {
  unsigned long long wrong = 0;
  for (std::size_t i = first_element(); i < count; i += gridDim.x * threads) {
    if (!payload.accepts(i, out[i]) && wrong++ == 0) atomicMax(&tally[1], ~i);
  }
  if (wrong != 0) atomicAdd(&tally[0], wrong);
}

}  // namespace

void write_payload_on_gpu(Queue& queue, const CollectiveTrial& trial, const Communicator& link, Bytes in) {
  visit_element_type(trial.type, [&]<class T>(T /*zero*/) {
    const std::size_t count = in.size() / sizeof(T);
    write_payload<<<grid_for(count), threads, 0, stream_of(queue)>>>(TrialPayload<T>(trial, link.rank(), link.size()),
                                                                     reinterpret_cast<BitsOf<T>*>(in.data()), count);
  });
  check_launch("write_payload");
}

void compare_payload_on_gpu(Queue& queue, const CollectiveTrial& trial, const Communicator& link, ConstBytes out,
                            std::uint64_t* tally) {
  visit_element_type(trial.type, [&]<class T>(T /*zero*/) {
    const std::size_t count = out.size() / sizeof(T);
    compare_payload<<<grid_for(count), threads, 0, stream_of(queue)>>>(
        TrialPayload<T>(trial, link.rank(), link.size()), reinterpret_cast<const BitsOf<T>*>(out.data()), count,
        reinterpret_cast<unsigned long long*>(tally));
  });
  check_launch("compare_payload");
}

}  // namespace clusterstress
