#pragma once

#include <string>

#include "src/verdict/sign_off.hpp"

namespace clusterstress {

// Hosts that stand alike share a line.
std::string sign_off_text(const SignOff& sheet);
// One to a line.
std::string hosts_standing_at(Verdict verdict, const SignOff& sheet);
// A row for each host.
std::string sign_off_csv(const SignOff& sheet);

}  // namespace clusterstress
