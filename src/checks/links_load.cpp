#include "src/checks/links_load.hpp"

#include <algorithm>
#include <set>

#include "src/checks/links_session.hpp"
#include "src/fabric/pairings.hpp"

namespace clusterstress {

LinkLoad::LinkLoad(const CheckContext& context) : context_(context), session_(std::make_unique<LinkSession>(context)) {
  std::vector<Pair> pairs;
  for (const std::vector<int>& rail : usable_ends_by_rail(session_->fabric())) {
    std::set<int> unpaired(rail.begin(), rail.end());
    for (const Pair pair : near_pairs(session_->fabric(), rail, 0)) {
      pairs.push_back(pair);
      unpaired.erase(pair.first);
      unpaired.erase(pair.second);
    }
    // The odd one out becomes another's second partner.
    if (unpaired.empty() || rail.size() == 1) continue;
    doubled_ends_.push_back(pairs.back().second);
    pairs.push_back({*unpaired.begin(), pairs.back().second});
  }
  assignments_ = session_->deal(pairs);
  doubled_ends_ = context.group.broadcast(doubled_ends_);
}

LinkLoad::~LinkLoad() = default;

void LinkLoad::start(Seconds duration, const std::vector<int>& cpus) {
  // Beside a full load, a healthy partner's thread may wait long for a core.
  round_ = session_->prepare(assignments_, {.seed = context_.seed, .deadline = 3 * silence_deadline(context_.options)});
  round_->start_load(duration, cpus);
}

void LinkLoad::stop() { round_->stop(); }

std::vector<PortLoad> LinkLoad::finish() {
  const std::vector<PairResult> results = round_->finish();
  std::vector<PortLoad> loads;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Assignment& assignment = assignments_[i];
    const End& end = session_->own_ends().at(assignment.end).end;
    const PairFigures& figures = results[i].figures;
    const bool doubled = std::count(doubled_ends_.begin(), doubled_ends_.end(), assignment.pair.second) != 0;
    loads.push_back({end.port, context_.station.roster[assignment.partner_rank].host, results[i].path.transport,
                     figures.full.in, figures.full.out, end.speed_counts && !assignment.dozes && !doubled,
                     figures.traffic.checked_bytes, figures.traffic.mismatch, figures.source_damaged,
                     results[i].failure});
  }
  return loads;
}

}  // namespace clusterstress
