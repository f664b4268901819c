#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "src/records/field_pattern.hpp"
#include "src/records/record.hpp"

namespace clusterstress {

// Gives each name of a host, a check or a unit a number. Copies of the evidence share it, so a name stays where it
// is, and another thread may read it while more are added.
class NameTable {
 public:
  NameTable() { number_of("", 0); }

  // Quicker if `guess` is right.
  std::uint32_t number_of(std::string_view name, std::uint32_t guess);
  std::string_view operator[](std::size_t number) const { return (*pages_[number / page_size])[number % page_size]; }

 private:
  static constexpr std::size_t page_size = 1024;
  using Page = std::array<std::string, page_size>;

  std::array<std::unique_ptr<Page>, 1024> pages_;
  std::unordered_map<std::string_view, std::uint32_t> numbers_;
};

// Where a record lies in its store. It holds while records are only added.
enum class RecordPlace : std::uint32_t {};

// A record as it lies in a store. Its names last as long as the store, and its fields until the store changes.
struct PackedRecord : RecordHead {
  RecordPlace place{};

  // The fields, or a measurement's labels, are those of a pattern, with any values that differ from it.
  const FieldPattern* pattern = nullptr;
  std::size_t pattern_number = 0;
  std::string_view differences;

  Fields fields() const;
  // The same, more quickly. They last until the buffer is used again.
  std::span<Fields::Entry> entries(FieldBuffer& buffer) const { return pattern->unpack(differences, buffer); }
};

// The facts of one kind, or the measurements of one metric, in a sixth of the room that they take in the journals.
// Like records repeat their keys and most of their values, so those are kept once.
class RecordStore {
 public:
  class Iterator {
   public:
    Iterator(const RecordStore& store, std::size_t left) : store_(&store), left_(left) { read_next(); }

    const PackedRecord& operator*() const { return record_; }
    Iterator& operator++() {
      --left_;
      read_next();
      return *this;
    }
    bool operator==(const Iterator& other) const { return left_ == other.left_; }

   private:
    void read_next() {
      if (left_ != 0) next_ = store_->read(next_, record_);
    }

    const RecordStore* store_;
    std::size_t left_;
    RecordPlace next_{};
    PackedRecord record_;
  };

  explicit RecordStore(std::shared_ptr<NameTable> names = nullptr) : names_(std::move(names)) {}

  void add(const RecordHead& head, const Fields& fields);
  // Adds another store's records without unpacking their fields. `edit` may change a record's origin, and returns
  // whether to add it.
  using Edit = std::function<bool(PackedRecord&)>;
  void add_all(const RecordStore& other, const Edit& edit);

  // In the order in which they were added.
  Iterator begin() const { return {*this, size_}; }
  Iterator end() const { return {*this, 0}; }
  PackedRecord at(RecordPlace place) const;

  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  // By the check and the cycle in which they were made.
  struct Count {
    std::string_view check;
    int cycle;
    std::size_t records;
  };
  using Counts = std::vector<Count>;
  const Counts& counts() const { return counts_; }
  // Between them, they have every key.
  using Patterns = std::vector<std::shared_ptr<const FieldPattern>>;
  const Patterns& patterns() const { return patterns_; }

  using PhaseFilter = std::function<bool(std::string_view check, int cycle)>;
  RecordStore only(const PhaseFilter& keeps) const;

 private:
  void pack(const RecordHead& head, std::uint32_t pattern, std::string_view differences);
  std::uint32_t adopt(const Fields& pattern);
  std::uint32_t find_pattern(const Fields& fields, std::string& differences);
  std::uint32_t add_pattern(const Fields& fields);
  std::string& block_with_room_for(std::size_t bytes);
  void count(std::string_view check, int cycle);
  // Returns the place of the next one.
  RecordPlace read(RecordPlace place, PackedRecord& record, std::string_view* bytes = nullptr) const;

  std::shared_ptr<NameTable> names_;
  std::vector<std::string> blocks_;
  std::size_t size_ = 0;
  Counts counts_;
  Patterns patterns_;
  std::unordered_map<std::string_view, std::uint32_t> pattern_by_text_;
  std::unordered_map<std::string, std::uint32_t> pattern_by_keys_;
  // The next record mostly has the same names and phase as the latest, and the keys of one of the latest few.
  std::size_t latest_count_ = 0;
  std::array<std::uint32_t, 3> latest_names_{};
  std::vector<std::uint32_t> latest_patterns_;
};

// Works something out from the fields of one store's records, and only once for all that equal the same pattern.
template <class T>
class PerPattern {
 public:
  // The result lasts until the next call.
  template <class Make>
  T& of(const PackedRecord& record, Make make) {
    if (!record.differences.empty()) return latest_.emplace(make());
    if (record.pattern_number >= known_.size()) known_.resize(record.pattern_number + 1);
    std::optional<T>& known = known_[record.pattern_number];
    return known ? *known : known.emplace(make());
  }

 private:
  std::vector<std::optional<T>> known_;
  std::optional<T> latest_;
};

}  // namespace clusterstress
