#pragma once

#include "collectives/sweep/trial.hpp"

namespace clusterstress {

// Queues the writing of a member's input.
void write_payload_on_gpu(Queue& queue, const CollectiveTrial& trial, const Communicator& link, Bytes in);

// Queues a comparison of a member's output with what it must be. Adds the number of wrong elements to tally[0], and
// raises tally[1] to the complement of each one's position.
void compare_payload_on_gpu(Queue& queue, const CollectiveTrial& trial, const Communicator& link, ConstBytes out,
                            std::uint64_t* tally);

}  // namespace clusterstress
