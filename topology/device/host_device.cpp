#include "topology/device/host_device.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <cstring>
#include <exception>

#include "base/errors.hpp"
#include "base/random.hpp"
#include "base/text.hpp"

namespace clusterstress {
namespace {

struct HostMark final : Mark {
  bool reached() const override { return true; }
  Seconds since(const Mark& earlier) const override { return time - static_cast<const HostMark&>(earlier).time; }

  std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
};

class HostQueue final : public Queue {
 public:
  void copy(void* to, const void* from, std::size_t size_bytes) override {
    if (size_bytes != 0) std::memmove(to, from, size_bytes);
  }

  void fill(Bytes memory, std::uint8_t value) override {
    if (!memory.empty()) std::memset(memory.data(), value, memory.size());
  }

  void write_pattern(Bytes memory, std::uint64_t seed) override {
    auto* const words = reinterpret_cast<std::uint64_t*>(memory.data());
    for (std::size_t i = 0; i < memory.size() / sizeof *words; ++i) words[i] = random_word(seed, i);
  }

  Mismatch check_pattern(ConstBytes memory, std::uint64_t seed, Monitor& /*monitor*/) override {
    const auto* const words = reinterpret_cast<const std::uint64_t*>(memory.data());
    Mismatch mismatch;
    for (std::size_t i = 0; i < memory.size() / sizeof *words; ++i) {
      const std::uint64_t expected = random_word(seed, i);
      if (words[i] != expected) mismatch += {1, i, expected, words[i]};
    }
    return mismatch;
  }

  std::shared_ptr<Mark> mark() override { return std::make_shared<HostMark>(); }
  void follow(const Mark& /*mark*/) override {}
  bool idle() override { return true; }
  void* stream() const override { return nullptr; }
};

}  // namespace

HostDevice::HostDevice(std::string model, std::vector<int> cores, std::size_t memory_share_bytes)
    : model_(std::move(model)), cores_(std::move(cores)), memory_share_bytes_(memory_share_bytes) {}

std::size_t HostDevice::free_bytes() const {
  return memory_share_bytes_ - std::min<std::size_t>(allocated_bytes_, memory_share_bytes_);
}

Buffer HostDevice::allocate(std::size_t size_bytes) {
  if (size_bytes == 0) return {};
  // Linux grants more than it has and kills the process later, so the share is enforced here.
  void* const data = size_bytes > free_bytes()
                         ? MAP_FAILED
                         : mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (data == MAP_FAILED) {
    throw OutOfMemory(fmt::format("cannot allocate {} of host memory; this rank's share has {} left",
                                  format_bytes(size_bytes), format_bytes(free_bytes())));
  }
  madvise(data, size_bytes, MADV_HUGEPAGE);
  allocated_bytes_ += size_bytes;
  return {data, size_bytes, [this, size_bytes](void* memory) {
            allocated_bytes_ -= size_bytes;
            // An abandoned MPI transfer may still land here: give the pages back, but keep the addresses valid.
            if (std::uncaught_exceptions() > 0) {
              madvise(memory, size_bytes, MADV_DONTNEED);
            } else {
              munmap(memory, size_bytes);
            }
          }};
}

std::unique_ptr<Queue> HostDevice::make_queue(Priority /*priority*/) { return std::make_unique<HostQueue>(); }

}  // namespace clusterstress
