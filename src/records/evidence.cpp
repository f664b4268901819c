#include "src/records/evidence.hpp"

#include <algorithm>

namespace clusterstress {
namespace {

template <class Map, class Key>
const typename Map::mapped_type& find_or_empty(const Map& map, const Key& key) {
  static const typename Map::mapped_type empty{};
  const auto found = map.find(key);
  return found == map.end() ? empty : found->second;
}

}  // namespace

void Evidence::add(Record record) {
  cycles_ = std::max(cycles_, std::visit([](const Origin& origin) { return origin.cycle + 1; }, record));
  if (auto* const measurement = std::get_if<Measurement>(&record)) {
    measurements_[measurement->check][measurement->metric].push_back(std::move(*measurement));
    return;
  }
  Fact& fact = std::get<Fact>(record);
  if (fact.kind == "run") {
    run_ = to_run_info(fact.fields);
  } else if (fact.kind == "rank") {
    ranks_[fact.rank] = to_rank_info(fact.fields);
  } else {
    facts_[fact.kind].push_back(std::move(fact));
  }
}

const RankInfo& Evidence::rank(int number) const { return find_or_empty(ranks_, number); }

const Evidence::Measurements& Evidence::measurements(std::string_view check, std::string_view metric) const {
  return find_or_empty(find_or_empty(measurements_, check), metric);
}

const Evidence::Facts& Evidence::facts(std::string_view kind) const { return find_or_empty(facts_, kind); }

Evidence Evidence::of_cycle(int cycle) const {
  Evidence part;
  part.run_ = run_;
  part.ranks_ = ranks_;
  const auto copy = [&](const auto& records) {
    for (const auto& record : records) {
      if (record.cycle == cycle || record.check == "placement" || record.check == "health") part.add(record);
    }
  };
  for (const auto& [check, metrics] : measurements_) {
    for (const auto& [metric, records] : metrics) copy(records);
  }
  for (const auto& [kind, records] : facts_) copy(records);
  return part;
}

void Evidence::forget_cycle(int cycle) {
  const auto is_of_cycle = [cycle](const Origin& record) { return record.cycle == cycle; };
  for (auto& [check, metrics] : measurements_) {
    for (auto& [metric, records] : metrics) std::erase_if(records, is_of_cycle);
  }
  for (auto& [kind, records] : facts_) {
    if (kind != "check") std::erase_if(records, is_of_cycle);
  }
}

}  // namespace clusterstress
