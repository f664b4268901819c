#pragma once

#include "src/checks/check.hpp"

namespace clusterstress {

// The health check's look at the RDMA ports. Every rank calls it. It sends no traffic, and is not collective.
void survey_ports(const CheckContext& context);

}  // namespace clusterstress
