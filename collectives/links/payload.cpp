#include "collectives/links/payload.hpp"

#include <ucp/api/ucp.h>

#include "base/random.hpp"

namespace clusterstress {
namespace {

constexpr std::uint64_t starting_places = 61;  // Prime, so that a slot's successive messages differ.
constexpr std::size_t place_bytes = 256;

constexpr std::size_t offset_of(std::uint64_t message) { return message % starting_places * place_bytes; }

// The seed of the sequence that is left when `words` are skipped.
constexpr std::uint64_t skip(std::uint64_t seed, std::uint64_t words) { return seed + words * 0x9E3779B97F4A7C15ULL; }
static_assert(random_word(skip(7, 3), 2) == random_word(7, 5));

std::shared_ptr<void> register_with(const UcxPort& port, Bytes memory) {
  ucp_mem_map_params_t parameters{};
  parameters.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH;
  parameters.address = memory.data();
  parameters.length = memory.size();
  ucp_mem_h handle = nullptr;
  check_ucx(ucp_mem_map(port.handle(), &parameters, &handle), "registering memory");
  return {handle, [context = port.handle()](ucp_mem_h mapped) { ucp_mem_unmap(context, mapped); }};
}

}  // namespace

Payload::Payload(const UcxPort& port, Device& device, Monitor& monitor, std::size_t largest_message_bytes,
                 std::uint64_t seed, bool leads)
    : monitor_(monitor),
      slot_bytes_(largest_message_bytes),
      outgoing_seed_(random_word(seed, leads ? 0 : 1)),
      incoming_seed_(random_word(seed, leads ? 1 : 0)),
      memory_(device.allocate((checked_slots + 2) * slot_bytes_ + starting_places * place_bytes)),
      queue_(device.make_queue()),
      source_(memory_.bytes().subspan((checked_slots + 1) * slot_bytes_)) {
  queue_->fill(memory_.bytes(), 0);
  queue_->write_pattern(source_, outgoing_seed_);
  offer_to_drill(monitor, port.name(), *queue_, source_.first(slot_bytes_).subspan(offset_of(starting_places - 1)));
  queue_->finish(monitor);
  // Without GPUDirect, a GPU's memory cannot be registered, and UCX stages it through the host.
  if (!device.is_gpu()) registration_ = register_with(port, memory_.bytes());
}

ConstBytes Payload::message(std::uint64_t number, std::size_t size_bytes) const {
  return source_.subspan(offset_of(number), size_bytes);
}

Bytes Payload::slot(std::size_t index, std::size_t size_bytes) const {
  return memory_.bytes().subspan(index * slot_bytes_, size_bytes);
}

Mismatch Payload::check_arrival(std::uint64_t number, ConstBytes arrived) {
  return queue_->check_pattern(arrived, skip(incoming_seed_, offset_of(number) / sizeof(std::uint64_t)), monitor_);
}

Mismatch Payload::check_source() { return queue_->check_pattern(source_, outgoing_seed_, monitor_); }

}  // namespace clusterstress
