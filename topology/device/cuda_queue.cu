#include <algorithm>

#include "base/random.hpp"
#include "topology/device/cuda.hpp"
#include "topology/device/cuda_queue.hpp"

namespace clusterstress {
namespace {

using Word = unsigned long long;
constexpr int block_threads = 256;

struct Tally {
  Word count;
  Word first_inverted;  // The complement of the lowest position, so that zeroed memory is an empty tally.
};

__global__ void write_words(Word* words, std::size_t count, std::uint64_t seed) {
  const std::size_t stride = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) {
    words[i] = random_word(seed, i);
  }
}

__global__ void tally_wrong_words(const Word* words, std::size_t count, std::uint64_t seed, Tally* tally) {
  const std::size_t stride = std::size_t{gridDim.x} * blockDim.x;
  Tally mine{};
  for (std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) {
    if (words[i] != random_word(seed, i) && mine.count++ == 0) mine.first_inverted = ~i;
  }
  if (mine.count == 0) return;
  atomicAdd(&tally->count, mine.count);
  atomicMax(&tally->first_inverted, mine.first_inverted);
}

unsigned blocks_for(std::size_t words) {
  return static_cast<unsigned>(std::clamp<std::size_t>(words / block_threads, 1, 4096));
}

bool is_ready(cudaError_t status, const char* call) {
  if (status == cudaErrorNotReady) return false;
  check_cuda(status, call);
  return true;
}

class CudaMark final : public Mark {
 public:
  CudaMark() { check_cuda(cudaEventCreate(&event_), "cudaEventCreate"); }
  ~CudaMark() override { cudaEventDestroy(event_); }
  CudaMark(const CudaMark&) = delete;
  CudaMark& operator=(const CudaMark&) = delete;

  static cudaEvent_t event_of(const Mark& mark) { return static_cast<const CudaMark&>(mark).event_; }

  bool reached() const override { return is_ready(cudaEventQuery(event_), "cudaEventQuery"); }

  Seconds since(const Mark& earlier) const override {
    float milliseconds = 0;
    check_cuda(cudaEventElapsedTime(&milliseconds, event_of(earlier), event_), "cudaEventElapsedTime");
    return Seconds(milliseconds / 1000.0);
  }

 private:
  cudaEvent_t event_ = nullptr;
};

class CudaQueue final : public Queue {
 public:
  explicit CudaQueue(Priority priority) {
    int lowest = 0;
    int highest = 0;
    check_cuda(cudaDeviceGetStreamPriorityRange(&lowest, &highest), "cudaDeviceGetStreamPriorityRange");
    check_cuda(
        cudaStreamCreateWithPriority(&stream_, cudaStreamNonBlocking, priority == Priority::high ? highest : lowest),
        "cudaStreamCreateWithPriority");
  }
  ~CudaQueue() override {
    if (tally_ != nullptr) cudaFree(tally_);
    cudaStreamDestroy(stream_);
  }
  CudaQueue(const CudaQueue&) = delete;
  CudaQueue& operator=(const CudaQueue&) = delete;

  void copy(void* to, const void* from, std::size_t size_bytes) override {
    if (size_bytes != 0)
      check_cuda(cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyDefault, stream_), "cudaMemcpyAsync");
  }

  void fill(Bytes memory, std::uint8_t value) override {
    if (!memory.empty()) check_cuda(cudaMemsetAsync(memory.data(), value, memory.size(), stream_), "cudaMemsetAsync");
  }

  void write_pattern(Bytes memory, std::uint64_t seed) override {
    const std::size_t count = memory.size() / sizeof(Word);
    write_words<<<blocks_for(count), block_threads, 0, stream_>>>(reinterpret_cast<Word*>(memory.data()), count, seed);
    check_launch("write_words");
  }

  Mismatch check_pattern(ConstBytes memory, std::uint64_t seed, Monitor& monitor) override {
    const auto* const words = reinterpret_cast<const Word*>(memory.data());
    const std::size_t count = memory.size() / sizeof(Word);
    if (tally_ == nullptr) check_cuda(cudaMalloc(reinterpret_cast<void**>(&tally_), sizeof(Tally)), "cudaMalloc");
    fill(std::as_writable_bytes(std::span(tally_, 1)), 0);
    tally_wrong_words<<<blocks_for(count), block_threads, 0, stream_>>>(words, count, seed, tally_);
    check_launch("tally_wrong_words");

    const Tally tally = fetch(tally_, monitor);
    if (tally.count == 0) return {};
    const Word position = ~tally.first_inverted;
    return {tally.count, position, random_word(seed, position), fetch(words + position, monitor)};
  }

  std::shared_ptr<Mark> mark() override {
    auto made = std::make_shared<CudaMark>();
    check_cuda(cudaEventRecord(CudaMark::event_of(*made), stream_), "cudaEventRecord");
    return made;
  }

  void follow(const Mark& mark) override {
    check_cuda(cudaStreamWaitEvent(stream_, CudaMark::event_of(mark), 0), "cudaStreamWaitEvent");
  }

  bool idle() override { return is_ready(cudaStreamQuery(stream_), "cudaStreamQuery"); }
  void* stream() const override { return stream_; }

 private:
  template <class T>
  T fetch(const T* on_device, Monitor& monitor) {
    finish(monitor);  // A copy to pageable memory blocks, so it starts only once nothing is ahead of it.
    T value{};
    copy(&value, on_device, sizeof value);
    finish(monitor);
    return value;
  }

  cudaStream_t stream_ = nullptr;
  Tally* tally_ = nullptr;
};

}  // namespace

std::unique_ptr<Queue> make_cuda_queue(Priority priority) { return std::make_unique<CudaQueue>(priority); }

}  // namespace clusterstress
