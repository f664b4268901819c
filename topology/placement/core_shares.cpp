#include "topology/placement/core_shares.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

namespace clusterstress {
namespace {

using Ranks = std::vector<std::size_t>;

enum class Level { socket, numa_node, core, thread, none };

// A socket, a NUMA node, a core or a hardware thread, and the ranks that settle on it.
struct Part {
  CpuSet cpus;
  std::size_t cores = 0;
  Ranks ranks;
};

// Deals CPUs to ranks that may all use them, from the sockets down.
class Dealer {
 public:
  Dealer(const Inventory& inventory, const std::vector<CpuWish>& wishes, std::vector<CpuSet>& shares)
      : inventory_(inventory), wishes_(wishes), shares_(shares) {}

  void deal(const CpuSet& cpus, const Ranks& ranks, Level level) {
    std::vector<Part> parts = divide(cpus, level);
    if (parts.empty()) {
      for (const std::size_t rank : ranks) shares_[rank] |= cpus;
      return;
    }
    Ranks anchored;
    Ranks unanchored;
    for (const std::size_t rank : ranks) (has_preference(rank, parts) ? anchored : unanchored).push_back(rank);
    if (anchored.empty() && ranks.size() <= parts.size()) return deal_whole(parts, ranks);

    settle(parts, anchored, unanchored);
    CpuSet unsettled;
    Ranks in_order;
    for (const Part& part : parts) {
      in_order.insert(in_order.end(), part.ranks.begin(), part.ranks.end());
      if (part.ranks.empty()) {
        unsettled |= part.cpus;
      } else {
        deal(part.cpus, part.ranks, static_cast<Level>(static_cast<int>(level) + 1));
      }
    }
    // Cores beside no GPU are tested too, but a GPU's rank does not leave its socket for them.
    deal_whole(divide(unsettled, Level::core), unanchored.empty() && level != Level::socket ? in_order : unanchored);
  }

 private:
  std::vector<Part> divide(const CpuSet& cpus, Level level) const {
    std::vector<Part> parts;
    if (level == Level::thread) {
      for (const int cpu : members_of(cpus)) parts.push_back({CpuSet().set(cpu), 1});
    }
    if (level >= Level::thread) return parts;

    std::map<int, std::size_t> place_of;
    for (const Core& core : inventory_.cores) {
      if (!overlap(core.cpus, cpus)) continue;
      const int key = level == Level::socket      ? core.socket
                      : level == Level::numa_node ? core.numa_node
                                                  : static_cast<int>(parts.size());
      const auto [entry, is_new] = place_of.try_emplace(key, parts.size());
      if (is_new) parts.emplace_back();
      parts[entry->second].cpus |= core.cpus & cpus;
      ++parts[entry->second].cores;
    }
    return parts;
  }

  bool has_preference(std::size_t rank, const std::vector<Part>& parts) const {
    const auto is_near = [&](const Part& part) { return overlap(part.cpus, wishes_[rank].near); };
    return std::any_of(parts.begin(), parts.end(), is_near) && !std::all_of(parts.begin(), parts.end(), is_near);
  }

  // Each rank gets a run of neighbouring parts.
  void deal_whole(const std::vector<Part>& parts, const Ranks& ranks) {
    for (std::size_t i = 0; i < parts.size() && !ranks.empty(); ++i) {
      shares_[ranks[i * ranks.size() / parts.size()]] |= parts[i].cpus;
    }
  }

  // Of the parts that have room, each rank picks one near its GPU, and then the one where it gets most.
  void settle(std::vector<Part>& parts, const Ranks& anchored, const Ranks& unanchored) const {
    std::vector<std::size_t> settled(parts.size());
    std::vector<std::size_t> threads;
    threads.reserve(parts.size());
    for (const Part& part : parts) threads.push_back(part.cpus.count());
    const std::size_t rank_count = anchored.size() + unanchored.size();
    const std::size_t thread_count = std::accumulate(threads.begin(), threads.end(), std::size_t{0});
    const std::size_t core_count =
        std::transform_reduce(parts.begin(), parts.end(), std::size_t{0}, std::plus(), std::mem_fn(&Part::cores));
    const auto is_full = [&](std::size_t i) {
      return settled[i] >=
             (rank_count <= core_count ? parts[i].cores : threads[i] * divide_rounding_up(rank_count, thread_count));
    };
    const auto settle_one = [&](const CpuSet* near) {
      const auto drawback = [&](std::size_t i) {
        return std::tuple(is_full(i), near != nullptr && !overlap(parts[i].cpus, *near), settled[i] / threads[i],
                          settled[i] != 0, static_cast<double>(settled[i] + 1) / static_cast<double>(parts[i].cores));
      };
      std::size_t best = 0;
      for (std::size_t i = 1; i < parts.size(); ++i) best = drawback(i) < drawback(best) ? i : best;
      ++settled[best];
      return best;
    };
    for (const std::size_t rank : anchored) parts[settle_one(&wishes_[rank].near)].ranks.push_back(rank);
    std::vector<std::size_t> places(unanchored.size());
    std::generate(places.begin(), places.end(), [&] { return settle_one(nullptr); });
    std::sort(places.begin(), places.end());  // So that neighbouring ranks are neighbours.
    for (std::size_t i = 0; i < places.size(); ++i) parts[places[i]].ranks.push_back(unanchored[i]);
  }

  const Inventory& inventory_;
  const std::vector<CpuWish>& wishes_;
  std::vector<CpuSet>& shares_;
};

// Ranks that are allowed the same CPUs, and those of them that no other pool gets.
struct Pool {
  CpuSet allowed;
  Ranks ranks;
  CpuSet own;

  double cpus_per_rank() const { return static_cast<double>(own.count()) / static_cast<double>(ranks.size()); }
};

// A CPU that several pools may use goes to the one that is worst off. A core is split only for a pool that is short.
void award(const CpuSet& threads, std::vector<Pool>& pools) {
  Pool* previous = nullptr;
  for (const int cpu : members_of(threads)) {
    Pool* neediest = nullptr;
    for (Pool& pool : pools) {
      if (pool.allowed[cpu] && (neediest == nullptr || pool.cpus_per_rank() < neediest->cpus_per_rank()))
        neediest = &pool;
    }
    if (previous == nullptr || !previous->allowed[cpu] || neediest->cpus_per_rank() < 1) previous = neediest;
    previous->own.set(cpu);
  }
}

std::vector<Pool> form_pools(const Inventory& inventory, const std::vector<CpuWish>& ranks) {
  std::vector<Pool> pools;
  CpuSet wanted;
  CpuSet contested;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    const CpuSet& allowed = ranks[rank].allowed;
    auto pool = std::find_if(pools.begin(), pools.end(), [&](const Pool& each) { return each.allowed == allowed; });
    if (pool == pools.end()) {
      contested |= wanted & allowed;
      wanted |= allowed;
      pool = pools.insert(pool, {allowed});
    }
    pool->ranks.push_back(rank);
  }
  for (Pool& pool : pools) pool.own = pool.allowed & ~contested;
  std::stable_sort(pools.begin(), pools.end(),
                   [](auto& left, auto& right) { return left.allowed.count() < right.allowed.count(); });
  for (const Core& core : inventory.cores) award(core.cpus & contested, pools);
  return pools;
}

}  // namespace

std::vector<CpuSet> share_cores(const Inventory& inventory, const std::vector<CpuWish>& ranks) {
  std::vector<CpuSet> shares(ranks.size());
  Dealer dealer(inventory, ranks, shares);
  for (const Pool& pool : form_pools(inventory, ranks)) {
    dealer.deal(pool.own.any() ? pool.own : pool.allowed, pool.ranks, Level::socket);
  }
  return shares;
}

}  // namespace clusterstress
