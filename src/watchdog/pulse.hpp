#pragma once

#include <optional>
#include <string>

#include "src/records/record.hpp"

namespace clusterstress {

// A pulse is a fact that a rank's watchdog overwrites every beat. It is the channel of last resort: it needs neither
// MPI nor the main thread. Failures are ignored, since a missing pulse is itself an answer.
void write_pulse(const std::string& path, const Fact& pulse);
std::optional<Fact> read_pulse(const std::string& path);

// True for the first caller in a job, on any host that shares the folder.
bool claim_last_word(const std::string& folder);
bool last_word_is_taken(const std::string& folder);

}  // namespace clusterstress
