#include "src/records/evidence.hpp"

#include <fmt/core.h>
#include <malloc.h>

#include <algorithm>

#include "src/records/job_records.hpp"

namespace clusterstress {
namespace {

// A damaged journal can name any rank, which must not blow the index up.
constexpr std::size_t most_indexed_ranks = 1 << 18;
// With fewer, a judge's work takes too little memory to be worth giving back.
constexpr std::size_t fewest_ranks_to_trim = 8192;

template <class Map, class Key>
const typename Map::mapped_type& find_or_empty(const Map& map, const Key& key) {
  static const auto* const empty = new typename Map::mapped_type();  // The watchdog may be judging at the exit.
  const auto found = map.find(key);
  return found == map.end() ? *empty : found->second;
}

template <class T, class... Arguments>
T& find_or_make(Evidence::ByName<T>& map, std::string_view name, const Arguments&... arguments) {
  const auto found = map.find(name);
  return found != map.end() ? found->second : map.try_emplace(std::string(name), arguments...).first->second;
}

RecordStore::PhaseFilter phases_of_cycle(int cycle, const std::vector<std::string>& phases_run_once) {
  return [cycle, &phases_run_once](std::string_view check, int of_record) {
    return of_record == cycle || contains(phases_run_once, check);
  };
}

std::size_t count_in_phases(const RecordStore& store, const RecordStore::PhaseFilter& counts) {
  std::size_t sum = 0;
  for (const auto& [check, cycle, records] : store.counts()) sum += counts(check, cycle) ? records : 0;
  return sum;
}

void index_rank(std::vector<const RankInfo*>& index, int number, const RankInfo& rank) {
  const auto place = static_cast<std::size_t>(number);
  if (place >= most_indexed_ranks) return;
  if (place >= index.size()) index.resize(place + 1);
  index[place] = &rank;
}

}  // namespace

// For the two kinds that everything else depends on. What is left of a damaged one is still used.
template <class T>
T Evidence::unpack_now(const RecordView& fact) {
  T record;
  if (const std::string key = read_fields(*fact.fields, record); !key.empty()) {
    add(fact.origin(), Unfinished{describe({fact.origin(), std::string(fact.name), key})});
  }
  return record;
}

void Evidence::add(const RecordView& record) {
  cycles_ = std::max(cycles_, record.cycle + 1);
  record.is_measurement ? add_measurement(record) : add_fact(record);
  cache_.clear();
}

void Evidence::add_all(Evidence&& later) {
  if (run_.id.empty()) run_ = std::move(later.run_);
  for (auto& [number, rank] : later.ranks_to_change().by_number) add_rank(number, std::move(rank));
  cycles_ = std::max(cycles_, later.cycles_);
  add_edited(later, [](std::string_view /*name*/, PackedRecord& /*record*/) { return true; });
}

void Evidence::add_edited(const Evidence& other, const Edit& edit) {
  const auto add_stores = [&](const ByName<RecordStore>& from, ByName<RecordStore>& to) {
    for (const auto& entry : from) {
      const auto own = to.try_emplace(entry.first, names_).first;
      own->second.add_all(entry.second, [&](PackedRecord& record) {
        if (!edit(entry.first, record)) return false;
        cycles_ = std::max(cycles_, record.cycle + 1);
        if (!record.is_measurement) seconds_ = std::max(seconds_, record.time_s);
        return true;
      });
      if (own->second.empty()) to.erase(own);
    }
  };
  Stores& stores = stores_to_change();
  add_stores(other.stores_->facts, stores.facts);
  for (const auto& [check, metrics] : other.stores_->measurements) add_stores(metrics, stores.measurements[check]);
  cache_.clear();
}

void Evidence::add_measurement(const RecordView& measurement) {
  // Not every rate has a judge that would unpack it, but every one goes into reports and baselines.
  if (is_rate(measurement.unit) && !is_sound_value(measurement.value, measurement.unit)) {
    add(measurement.origin(), Unfinished{describe({measurement.origin(), std::string(measurement.name), "value"})});
  }
  ByName<RecordStore>& of_check = find_or_make(stores_to_change().measurements, measurement.check);
  find_or_make(of_check, measurement.name, names_).add(measurement, *measurement.fields);
}

void Evidence::add_fact(const RecordView& fact) {
  if (fact.is<RunInfo>()) {
    // Only rank 0's header has the command line and the expected hosts.
    if (RunInfo run = unpack_now<RunInfo>(fact); fact.rank == 0 || run_.id.empty()) run_ = std::move(run);
    ranks_to_change();
  } else if (fact.is<RankInfo>()) {
    add_rank(fact.rank, unpack_now<RankInfo>(fact));
  } else {
    seconds_ = std::max(seconds_, fact.time_s);
    find_or_make(stores_to_change().facts, fact.name, names_).add(fact, *fact.fields);
  }
}

void Evidence::add_rank(int number, RankInfo rank) {
  Ranks& ranks = ranks_to_change();
  index_rank(ranks.index, number, ranks.by_number[number] = std::move(rank));
}

Evidence::Ranks& Evidence::ranks_to_change() {
  if (ranks_.use_count() > 1) {
    ranks_ = std::make_shared<Ranks>(*ranks_);
    for (const auto& [number, rank] : ranks_->by_number) index_rank(ranks_->index, number, rank);
  }
  ++ranks_->changes;
  return *ranks_;
}

Evidence::Stores& Evidence::stores_to_change() {
  if (stores_.use_count() > 1) stores_ = std::make_shared<Stores>(*stores_);
  return *stores_;
}

const RankInfo& Evidence::rank(int number) const {
  const auto place = static_cast<std::size_t>(number);
  const bool is_indexed = place < ranks_->index.size() && ranks_->index[place] != nullptr;
  return is_indexed ? *ranks_->index[place] : find_or_empty(ranks_->by_number, number);
}

const Evidence::ByName<Evidence::ByName<RecordStore>>& Evidence::all_measurements() const {
  note_read({});
  return stores_->measurements;
}

const Evidence::ByName<RecordStore>& Evidence::all_facts() const {
  note_read({});
  return stores_->facts;
}

const RecordStore& Evidence::packed(std::string_view check, const Metric& metric) const {
  note_read(metric.name, check);
  return find_or_empty(find_or_empty(stores_->measurements, check), metric.name);
}

std::vector<const RecordStore*> Evidence::measurements(std::string_view metric) const {
  note_read(metric);
  std::vector<const RecordStore*> stores;
  stores.reserve(stores_->measurements.size());
  for (const auto& [check, metrics] : stores_->measurements) stores.push_back(&find_or_empty(metrics, metric));
  return stores;
}

const RecordStore& Evidence::facts(std::string_view kind, std::string_view check) const {
  note_read(kind, check);
  return find_or_empty(stores_->facts, kind);
}

// The empty name stands for all.
std::vector<const RecordStore*> Evidence::stores_named(std::string_view name) const {
  std::vector<const RecordStore*> stores;
  const auto look_in = [&](const ByName<RecordStore>& some) {
    for (const auto& [its_name, store] : some) {
      if (name.empty() || its_name == name) stores.push_back(&store);
    }
  };
  look_in(stores_->facts);
  for (const auto& [check, metrics] : stores_->measurements) look_in(metrics);
  return stores;
}

std::size_t Evidence::count_of(std::string_view name, std::string_view check) const {
  const auto counts = [check](std::string_view of_record, int /*cycle*/) { return of_record == check; };
  std::size_t count = 0;
  for (const RecordStore* store : stores_named(name)) {
    count += check.empty() ? store->size() : count_in_phases(*store, counts);
  }
  return count;
}

void Evidence::note_read(std::string_view name, std::string_view check) const {
  const std::lock_guard lock(cache_.mutex);
  const auto is_it = [&](const RecordsRead::Kind& kind) { return kind.name == name && kind.check == check; };
  if (std::ranges::any_of(cache_.read, is_it)) return;
  cache_.read.push_back({std::string(name), std::string(check), count_of(name, check)});
}

RecordsRead Evidence::take_records_read() const {
  const std::lock_guard lock(cache_.mutex);
  return {std::exchange(cache_.read, {}), {ranks_->changes, cycles_, forgotten_cycles_}};
}

// Records are only ever added, or forgotten by whole cycles, so their number tells whether they are the same.
bool Evidence::still_holds(const RecordsRead& read) const {
  return read.setting == std::tuple(ranks_->changes, cycles_, forgotten_cycles_) &&
         std::ranges::all_of(read.kinds,
                             [&](const auto& kind) { return count_of(kind.name, kind.check) == kind.count; });
}

Evidence::Cache& Evidence::Cache::operator=(const Cache& /*other*/) {
  clear();
  return *this;
}

void Evidence::Cache::clear() {
  if (!unpacked.empty()) unpacked.clear();
  if (!damaged.empty()) places_of_damage.clear();
  damaged.clear();
  read.clear();
}

Evidence::Unpacked& Evidence::unpacked_as(std::type_index type, std::string_view name) const {
  note_read(name);
  Unpacked& entry = cache_.unpacked[type];
  entry.last_use = ++cache_.uses;
  return entry;
}

const Origin& Evidence::keep(const PackedRecord& record, std::deque<Origin>& origins) {
  const auto is_same = [&](const Origin& origin) {
    return origin.rank == record.rank && origin.time_s == record.time_s && origin.cycle == record.cycle &&
           origin.check == record.check && origin.host == record.host;
  };
  return !origins.empty() && is_same(origins.back()) ? origins.back() : origins.emplace_back(record.origin());
}

std::vector<DamagedRecord> Evidence::release_unpacked(std::size_t bytes_to_spare) const {
  const std::lock_guard lock(cache_.mutex);
  // Whoever asks for damaged records next must meet the damage too.
  std::size_t room = cache_.damaged.empty() ? bytes_to_spare : 0;
  std::map<std::size_t, std::type_index, std::greater<>> latest_first;
  for (const auto& [type, entry] : cache_.unpacked) latest_first.emplace(entry.last_use, type);
  for (const auto& [use, type] : latest_first) {
    const Unpacked& entry = cache_.unpacked.at(type);
    const std::size_t bytes = entry.bytes + entry.origins.size() * sizeof(Origin);
    if (bytes < room) {
      room -= bytes;
    } else {
      cache_.unpacked.erase(type);
    }
  }
  // Otherwise the heap keeps the pages, and the next large array is mapped on top of them.
  if (bytes_to_spare == 0 && !latest_first.empty() && ranks().size() >= fewest_ranks_to_trim) malloc_trim(0);
  cache_.places_of_damage.clear();
  return std::exchange(cache_.damaged, {});
}

bool Evidence::is_sound_value(double value, std::string_view unit) {
  return std::isfinite(value) && (value >= 0 || (!is_rate(unit) && !is_latency(unit)));
}

bool Evidence::is_sound(const PackedRecord& record, std::string_view kind, std::string_view damaged_key) const {
  if (damaged_key.empty()) return true;
  const std::lock_guard lock(cache_.mutex);
  if (cache_.places_of_damage.emplace(kind, record.check, record.place).second) {
    cache_.damaged.push_back({record.origin(), std::string(kind), std::string(damaged_key)});
  }
  return false;
}

std::set<int> Evidence::cycles_on_record() const {
  std::set<int> on_record{0, cycles_ - 1};
  for (const auto& [kind, store] : stores_->facts) {
    if (kind == CheckProgress::kind) continue;
    for (const RecordStore::Count& phase : store.counts()) on_record.insert(phase.cycle);
  }
  return on_record;
}

Evidence Evidence::of_cycle(int cycle, const std::vector<std::string>& phases_run_once) const {
  const RecordStore::PhaseFilter belongs = phases_of_cycle(cycle, phases_run_once);
  const auto share_of = [&](const ByName<RecordStore>& stores) {
    ByName<RecordStore> share;
    for (const auto& [name, store] : stores) {
      if (count_in_phases(store, belongs) > 0) share.emplace(name, store.only(belongs));
    }
    return share;
  };
  Evidence part;
  part.run_ = run_;
  part.ranks_ = ranks_;
  part.names_ = names_;
  part.cycles_ = cycle + 1;
  part.stores_->facts = share_of(stores_->facts);
  for (const auto& [check, metrics] : stores_->measurements) part.stores_->measurements[check] = share_of(metrics);
  return part;
}

std::size_t Evidence::size_of_cycle(int cycle, const std::vector<std::string>& phases_run_once) const {
  const RecordStore::PhaseFilter belongs = phases_of_cycle(cycle, phases_run_once);
  std::size_t size = ranks_->changes;
  for (const RecordStore* store : stores_named({})) size += count_in_phases(*store, belongs);
  return size;
}

void Evidence::forget_cycle(int cycle) {
  cache_.clear();
  ++forgotten_cycles_;
  const auto stays = [cycle](std::string_view /*check*/, int of_record) { return of_record != cycle; };
  Stores& stores = stores_to_change();
  for (auto& [check, metrics] : stores.measurements) {
    for (auto& [metric, store] : metrics) store = store.only(stays);
  }
  for (auto& [kind, store] : stores.facts) {
    if (kind != CheckProgress::kind) store = store.only(stays);
  }
}

std::string describe(const DamagedRecord& damage) {
  return fmt::format(R"(a "{}" record of rank {} has a missing or impossible "{}")", damage.kind, damage.origin.rank,
                     damage.key);
}

}  // namespace clusterstress
