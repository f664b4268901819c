#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <typeindex>

#include "src/records/rank_info.hpp"
#include "src/records/record_store.hpp"
#include "src/records/run_info.hpp"

namespace clusterstress {

// A fact's struct, with who recorded it.
template <class T>
struct Recorded : T {
  const Origin& origin;
};

// A measurement, with the struct of its labels.
template <class Labels>
struct Measured : Labels {
  const Origin& origin;
  double value;
};

// A record that could not be read. It may have held a fault, so it makes the run incomplete.
struct DamagedRecord {
  Origin origin;
  std::string kind;  // Or the metric.
  std::string key;
};

// What some code has looked at. As long as that stays the same, so does the code's result.
struct RecordsRead {
  struct Kind {
    std::string name;   // Or the metric. Empty for all records.
    std::string check;  // Empty for all checks.
    std::size_t count;
  };

  std::vector<Kind> kinds;
  // Stands for the run, the ranks and the cycles, which all code may use. No evidence has the default.
  std::tuple<std::size_t, int, int> setting;
};

// All that a run recorded. A run may have been cut short and a journal may be damaged, so any record may be missing.
//
// Records are kept packed, since there can be millions, and are unpacked into structs when someone asks for their kind.
// A copy shares them until either side changes, and unpacks for itself, so each thread can have one at little cost.
class Evidence {
 public:
  template <class T>
  using ByName = std::map<std::string, T, std::less<>>;

  void add(const RecordView& record);
  void add(const Record& record) { add(view_of(record)); }

  template <class T>
  void add(Origin origin, T fact) {
    add(make_fact(std::move(origin), std::move(fact)));
  }

  template <class Labels>
  void add(Origin origin, double value, Labels labels) {
    add(make_measurement(std::move(origin), value, std::move(labels)));
  }

  // Adds all of another's records, as if they had been added here one by one.
  void add_all(Evidence&& later);
  // The same for its facts and measurements, but not its run and ranks. `edit` is given the kind or the metric, may
  // change a record's origin, and returns whether to add it.
  using Edit = std::function<bool(std::string_view name, PackedRecord& record)>;
  void add_edited(const Evidence& other, const Edit& edit);

  const RunInfo& run() const { return run_; }
  // The ranks that got as far as placement.
  const std::map<int, RankInfo>& ranks() const { return ranks_->by_number; }
  // An empty RankInfo for one that did not.
  const RankInfo& rank(int number) const;

  // Every fact of one kind that is not damaged. Each rank's are in the order in which it made them. The result and its
  // origins last until the evidence changes or release_unpacked() is called, which is never while a judge or a part of
  // a report runs.
  template <class T>
  const std::vector<Recorded<T>>& all() const {
    return unpacked<Recorded<T>>(T::kind, [this](std::vector<Recorded<T>>& records, std::deque<Origin>& origins) {
      each<T>([&](T& record, const PackedRecord& fact) {
        records.push_back({std::move(record), keep(fact, origins)});
      });
    });
  }

  // The same for a metric, in whichever checks it was measured.
  template <class Labels>
  const std::vector<Measured<Labels>>& measured() const {
    using Element = Measured<Labels>;
    return unpacked<Element>(Labels::metric.name, [this](std::vector<Element>& records, std::deque<Origin>& origins) {
      each_measured<Labels>([&](const Labels& labels, const PackedRecord& measurement) {
        records.push_back({labels, keep(measurement, origins), measurement.value});
      });
    });
  }

  // Like all(), but it keeps nothing, which suits a kind that is large or plentiful. It calls `visit` with each struct
  // and its PackedRecord. With `check`, it takes only what was recorded during that.
  template <class T, class Visit>
  void each(Visit visit, std::string_view check = {}) const {
    const auto is_wanted = [&](const PackedRecord& fact) { return check.empty() || fact.check == check; };
    each_wanted<T>(facts(T::kind, check), is_wanted, visit);
  }

  // The same for what some hosts recorded.
  template <class T, class Visit>
  void each_on(const std::set<std::string_view>& hosts, Visit visit) const {
    const auto is_wanted = [&](const PackedRecord& fact) { return hosts.contains(fact.host); };
    each_wanted<T>(facts(T::kind), is_wanted, visit);
  }

  // The same for a metric.
  template <class Labels, class Visit>
  void each_measured(Visit visit) const {
    FieldBuffer buffer;
    for (const RecordStore* store : measurements(Labels::metric.name)) {
      PerPattern<std::pair<Labels, std::string>> known;
      for (const PackedRecord& measurement : *store) {
        const auto& [labels, damaged_key] = known.of(measurement, [&] {
          std::pair<Labels, std::string> read{};
          read.second = read_entries(measurement.entries(buffer), read.first);
          return read;
        });
        const bool has_value = is_sound_value(measurement.value, measurement.unit);
        if (is_sound(measurement, Labels::metric.name, has_value ? std::string_view(damaged_key) : "value")) {
          visit(labels, measurement);
        }
      }
    }
  }

  // One fact that each() has visited. It lasts as long as a result of all() would.
  template <class T>
  const Recorded<T>& at(RecordPlace place) const {
    using Few = std::map<RecordPlace, Recorded<T>>;
    const std::lock_guard lock(cache_.mutex);
    Unpacked& few = unpacked_as(typeid(Few), T::kind);
    if (!few.records) few.records = std::make_shared<Few>();
    Few& records = *static_cast<Few*>(few.records.get());
    if (const auto known = records.find(place); known != records.end()) return known->second;
    const PackedRecord fact = facts(T::kind).at(place);
    T record{};
    read_fields(fact.fields(), record);
    few.bytes += sizeof(T);
    return records.emplace(place, Recorded<T>{std::move(record), keep(fact, few.origins)}).first->second;
  }

  template <class T>
  bool has() const {
    return !facts(T::kind).empty();
  }

  // Frees the structs that all(), measured() and at() made, and returns the damage that was met since the last call.
  // It may spare those that were used last, up to about `bytes_to_spare`.
  std::vector<DamagedRecord> release_unpacked(std::size_t bytes_to_spare = 0) const;

  // What has been looked at since the last call, and whether evidence still holds just that.
  RecordsRead take_records_read() const;
  bool still_holds(const RecordsRead& read) const;

  // The packed records, for code that passes them on without knowing their kinds. By check, then by metric.
  const ByName<ByName<RecordStore>>& all_measurements() const;
  const ByName<RecordStore>& all_facts() const;
  const RecordStore& packed(std::string_view check, const Metric& metric) const;
  template <class T>
  const RecordStore& packed() const {
    return facts(T::kind);
  }

  // When the latest fact was recorded.
  double seconds() const { return seconds_; }
  int cycles() const { return cycles_; }
  // The first, the last, and those between that have not been forgotten.
  std::set<int> cycles_on_record() const;
  // One pass of a soak, with the records of the phases that run only once, which all passes share.
  Evidence of_cycle(int cycle, const std::vector<std::string>& phases_run_once) const;
  // Grows whenever of_cycle() would give more.
  std::size_t size_of_cycle(int cycle, const std::vector<std::string>& phases_run_once) const;
  // Drops a later pass's records, except rank 0's CheckProgress, so that a long soak's memory stays flat.
  void forget_cycle(int cycle);

 private:
  struct Ranks {
    std::map<int, RankInfo> by_number;
    std::vector<const RankInfo*> index;
    std::size_t changes = 0;  // To these and to the run.
  };

  struct Stores {
    ByName<ByName<RecordStore>> measurements;
    ByName<RecordStore> facts;
  };

  struct Unpacked {
    std::shared_ptr<void> records;
    std::deque<Origin> origins;
    std::size_t bytes = 0;
    std::size_t last_use = 0;
  };

  // Copies start empty, since the structs point into the evidence that they came from.
  struct Cache {
    Cache() = default;
    Cache(const Cache& /*other*/) {}
    Cache& operator=(const Cache& other);
    void clear();

    std::recursive_mutex mutex;
    std::map<std::type_index, Unpacked> unpacked;
    std::size_t uses = 0;
    std::vector<DamagedRecord> damaged;
    std::set<std::tuple<std::string_view, std::string_view, RecordPlace>> places_of_damage;
    std::vector<RecordsRead::Kind> read;
  };

  template <class T, class Filter, class Visit>
  void each_wanted(const RecordStore& facts, const Filter& is_wanted, Visit& visit) const {
    FieldBuffer buffer;
    for (const PackedRecord& fact : facts) {
      if (!is_wanted(fact)) continue;
      T record{};
      if (is_sound(fact, T::kind, read_entries(fact.entries(buffer), record))) visit(record, fact);
    }
  }

  template <class Element, class Unpack>
  const std::vector<Element>& unpacked(std::string_view name, Unpack unpack) const {
    const std::lock_guard lock(cache_.mutex);
    Unpacked& entry = unpacked_as(typeid(Element), name);
    if (!entry.records) {
      auto records = std::make_shared<std::vector<Element>>();
      records->reserve(count_of(name, {}));
      unpack(*records, entry.origins);
      entry.bytes = records->size() * sizeof(Element);
      entry.records = std::move(records);
    }
    return *static_cast<const std::vector<Element>*>(entry.records.get());
  }

  Unpacked& unpacked_as(std::type_index type, std::string_view name) const;
  static const Origin& keep(const PackedRecord& record, std::deque<Origin>& origins);
  std::vector<const RecordStore*> measurements(std::string_view metric) const;
  const RecordStore& facts(std::string_view kind, std::string_view check = {}) const;
  std::vector<const RecordStore*> stores_named(std::string_view name) const;
  std::size_t count_of(std::string_view name, std::string_view check) const;
  void note_read(std::string_view name, std::string_view check = {}) const;
  static bool is_sound_value(double value, std::string_view unit);
  bool is_sound(const PackedRecord& record, std::string_view kind, std::string_view damaged_key) const;
  void add_measurement(const RecordView& measurement);
  void add_fact(const RecordView& fact);
  void add_rank(int number, RankInfo rank);
  Ranks& ranks_to_change();
  Stores& stores_to_change();
  template <class T>
  T unpack_now(const RecordView& fact);

  RunInfo run_;
  std::shared_ptr<Ranks> ranks_ = std::make_shared<Ranks>();
  std::shared_ptr<NameTable> names_ = std::make_shared<NameTable>();
  std::shared_ptr<Stores> stores_ = std::make_shared<Stores>();
  double seconds_ = 0;
  int cycles_ = 1;
  int forgotten_cycles_ = 0;
  mutable Cache cache_;
};

// Such as: a "burn" record of rank 3 has a missing or impossible "round"
std::string describe(const DamagedRecord& damage);

}  // namespace clusterstress
