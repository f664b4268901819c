#pragma once

#include <string>
#include <string_view>

#include "base/reading.hpp"

namespace clusterstress {

// The values that the kernel writes under /sys/class/infiniband.

// "5: LinkUp" gives "LinkUp".
std::string without_state_number(std::string_view text);
// "4: ACTIVE" gives "active".
Reading<std::string> parse_port_state(std::string_view text);

// Both from text such as "400 Gb/sec (4X NDR)".
Reading<double> parse_port_rate_gbps(std::string_view text);
Reading<int> parse_port_width(std::string_view text);

// A GUID or a GID in any of the usual spellings gives "0x" and 16 digits. Anything else, or zero, gives empty text.
std::string parse_guid(std::string_view text);

// What a link of this nominal rate carries after its line code, in GB/s.
double data_rate_gb_s(double rate_gbps, int width, std::string_view link_layer);

}  // namespace clusterstress
