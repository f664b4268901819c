#include "src/run/placement.hpp"

#include <sched.h>

#include <algorithm>

#include "collectives/world/launch.hpp"

namespace clusterstress {

Seat take_seat(const Group& everyone, const Options& options, Recorder& /*recorder*/) {
  Seat seat{{.rank = everyone.rank(), .host = host_name()}};
  const std::vector<std::string> hosts = everyone.all_gather(seat.rank.host);
  seat.rank.local_rank = static_cast<int>(std::count(hosts.begin(), hosts.begin() + everyone.rank(), seat.rank.host));
  seat.cores = {sched_getcpu()};
  seat.rank.cpus = std::to_string(seat.cores.front());
  seat.rank.cores = 1;
  seat.rank.shares_cpus = true;
  seat.rank.memory_share_bytes = 4 * GiB / everyone.size();
  const auto gpus = visible_gpus();
  if (options.device != DeviceChoice::cpu && gpus.known() && !gpus->empty() &&
      (options.share_gpus || everyone.leads())) {
    seat.rank.gpu = gpus->front();
    seat.rank.gpu_sharers = options.share_gpus ? everyone.size() : 1;
  }
  return seat;
}

}  // namespace clusterstress
