#pragma once

#include <string>
#include <string_view>

#include "base/reading.hpp"

namespace clusterstress {

// NCCL names its network nowhere but in its log. This sends the log to memory, unless NCCL_DEBUG_FILE says where it
// goes. It must come before NCCL's first call.
void capture_nccl_log();

// Reads what is new in the log, and passes on to standard error as much as the user's NCCL_DEBUG asked for.
void drain_nccl_log();

// The network that NCCL chose for this process, in its own words: "IB", "Socket", or a plugin's name.
Reading<std::string> nccl_network();

// The network that one line of the log names, if any.
std::string_view network_in_log_line(std::string_view line);

}  // namespace clusterstress
