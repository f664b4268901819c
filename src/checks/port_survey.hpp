#pragma once

#include <vector>

#include "src/checks/check.hpp"
#include "topology/sensors/network_port.hpp"

namespace clusterstress {

// The health check's look at the RDMA ports. Every rank calls it. It sends no traffic, and is not collective.
void survey_ports(const CheckContext& context);

// This node's RDMA ports, and the interfaces that --ports names.
std::vector<NetworkPort> ports_of_interest(const Options& options);

// The fields of a "port" fact for each of those. Its role is this node's own view: see settle_roles().
std::vector<Fields> describe_ports(const Options& options);
// The same for the interfaces that could carry a job's traffic where there is no RDMA.
std::vector<Fields> describe_interfaces(const Options& options);

}  // namespace clusterstress
