#include "src/records/record_store.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <stdexcept>

namespace clusterstress {
namespace {

// A place is a block's number and an offset in it. A record that is longer than a block gets one to itself.
constexpr std::size_t block_bytes = 1 << 16;
constexpr std::size_t most_blocks = (1 << 16) - 1;
// Past this many, only a new list of keys makes a new pattern.
constexpr std::size_t most_whole_patterns = 256;
constexpr std::size_t most_latest_patterns = 4;
// Longer fields seldom repeat whole, so it does not pay to look them up.
constexpr std::size_t longest_whole_pattern_bytes = 160;

RecordPlace place_in(std::size_t block, std::size_t offset) {
  return static_cast<RecordPlace>(block * block_bytes + offset);
}

void put_double(char*& at, double number) {
  std::memcpy(std::exchange(at, at + sizeof number), &number, sizeof number);
}

double take_double(const char*& at) {
  double number = 0;
  std::memcpy(&number, std::exchange(at, at + sizeof number), sizeof number);
  return number;
}

// Journals give whole milliseconds, which take three bytes. A zero announces any other time.
void put_time(char*& at, double time_s) {
  const bool is_in_range = !std::signbit(time_s) && time_s < 1e9;
  const std::uint64_t milliseconds = is_in_range ? static_cast<std::uint64_t>(std::lrint(time_s * 1000)) : 0;
  const bool is_whole = is_in_range && static_cast<double>(milliseconds) / 1000 == time_s;
  packed_text::put_number(at, is_whole ? milliseconds + 1 : 0);
  if (!is_whole) put_double(at, time_s);
}

double take_time(const char*& at) {
  const std::uint64_t code = packed_text::take_number(at);
  return code == 0 ? take_double(at) : static_cast<double>(code - 1) / 1000;
}

}  // namespace

std::uint32_t NameTable::number_of(std::string_view name, std::uint32_t guess) {
  const auto next = static_cast<std::uint32_t>(numbers_.size());
  if (guess < next && (*this)[guess] == name) return guess;
  if (const auto known = numbers_.find(name); known != numbers_.end()) return known->second;
  if (next == pages_.size() * page_size) throw std::length_error("the records name more than a million hosts");
  std::unique_ptr<Page>& page = pages_[next / page_size];
  if (!page) page = std::make_unique<Page>();
  numbers_.emplace((*page)[next % page_size] = name, next);
  return next;
}

Fields PackedRecord::fields() const {
  if (differences.empty()) return pattern->fields();
  thread_local FieldBuffer buffer;
  Fields all;
  all.reserve(pattern->fields().packed().size() + differences.size());
  for (const auto& [key, text] : entries(buffer)) all.set_new(key, text);
  return all;
}

void RecordStore::add(const RecordHead& head, const Fields& fields) {
  thread_local std::string differences;
  differences.clear();
  const std::uint32_t pattern = find_pattern(fields, differences);
  pack(head, pattern, differences);
}

void RecordStore::add_all(const RecordStore& other, const Edit& edit) {
  std::vector<std::optional<std::uint32_t>> own_numbers(other.patterns_.size());
  for (PackedRecord record : other) {
    if (!edit(record)) continue;
    const Fields& pattern = record.pattern->fields();
    std::optional<std::uint32_t>& number = own_numbers[record.pattern_number];
    if (!number && !record.differences.empty()) number = adopt(pattern);
    if (!number && pattern_by_text_.contains(pattern.packed())) number = adopt(pattern);
    if (number) {
      pack(record, *number, record.differences);
    } else {
      add(record, pattern);  // Many patterns serve one record only, and are not worth keeping.
    }
  }
}

void RecordStore::pack(const RecordHead& head, std::uint32_t pattern, std::string_view differences) {
  auto& [check, host, unit] = latest_names_;
  check = names_->number_of(head.check, check);
  host = names_->number_of(head.host, host);
  if (head.is_measurement) unit = names_->number_of(head.unit, unit);

  std::array<char, 8 * packed_text::longest_number_bytes + 2 * sizeof(double)> bytes;
  char* end = bytes.data();
  for (const std::uint32_t number :
       {check, host, static_cast<std::uint32_t>(head.rank), static_cast<std::uint32_t>(head.cycle), pattern,
        head.is_measurement ? unit + 1 : 0}) {
    packed_text::put_number(end, number);
  }
  if (head.is_measurement) put_double(end, head.value);
  put_time(end, head.time_s);
  packed_text::put_number(end, differences.size());
  const std::string_view start(bytes.data(), end);
  block_with_room_for(start.size() + differences.size()).append(start).append(differences);
  count((*names_)[check], head.cycle);
}

RecordPlace RecordStore::read(RecordPlace place, PackedRecord& record, std::string_view* bytes) const {
  using packed_text::take_number;
  const std::size_t block_number = static_cast<std::size_t>(place) / block_bytes;
  const std::string& block = blocks_[block_number];
  const char* const start = block.data() + static_cast<std::size_t>(place) % block_bytes;
  const char* at = start;
  record.place = place;
  record.check = (*names_)[take_number(at)];
  record.host = (*names_)[take_number(at)];
  record.rank = static_cast<int>(take_number(at));
  record.cycle = static_cast<int>(take_number(at));
  record.pattern_number = take_number(at);
  record.pattern = patterns_[record.pattern_number].get();
  if (const std::size_t unit = take_number(at)) {
    record.is_measurement = true;
    record.unit = (*names_)[unit - 1];
    record.value = take_double(at);
  }
  record.time_s = take_time(at);
  record.differences = packed_text::take_piece(at);
  if (bytes != nullptr) *bytes = {start, at};
  const auto offset = static_cast<std::size_t>(at - block.data());
  return offset == block.size() ? place_in(block_number + 1, 0) : place_in(block_number, offset);
}

std::uint32_t RecordStore::find_pattern(const Fields& fields, std::string& differences) {
  if (fields.packed().size() <= longest_whole_pattern_bytes) {
    if (const auto same = pattern_by_text_.find(fields.packed()); same != pattern_by_text_.end()) return same->second;
    if (patterns_.size() < most_whole_patterns) return add_pattern(fields);
  }
  for (const std::uint32_t number : latest_patterns_) {
    if (patterns_[number]->pack_differences(fields, differences)) return number;
  }

  std::string keys;
  for (const auto& [key, text] : fields) packed_text::append_piece(keys, key);
  const auto [alike, has_new_keys] = pattern_by_keys_.try_emplace(std::move(keys));
  if (has_new_keys) alike->second = add_pattern(fields);
  latest_patterns_.insert(latest_patterns_.begin(), alike->second);
  latest_patterns_.resize(std::min(latest_patterns_.size(), most_latest_patterns));
  patterns_[alike->second]->pack_differences(fields, differences);
  return alike->second;
}

std::uint32_t RecordStore::adopt(const Fields& pattern) {
  const auto same = pattern_by_text_.find(pattern.packed());
  return same == pattern_by_text_.end() ? add_pattern(pattern) : same->second;
}

std::uint32_t RecordStore::add_pattern(const Fields& fields) {
  const auto number = static_cast<std::uint32_t>(patterns_.size());
  pattern_by_text_.emplace(patterns_.emplace_back(std::make_shared<FieldPattern>(fields))->fields().packed(), number);
  return number;
}

std::string& RecordStore::block_with_room_for(std::size_t bytes) {
  if (blocks_.empty() || blocks_.back().size() + bytes >= block_bytes) {
    if (blocks_.size() == most_blocks) throw std::length_error("there are gigabytes of records of one kind");
    // Most kinds never fill their first block.
    const std::size_t room = blocks_.empty() ? 0 : block_bytes;
    blocks_.emplace_back().reserve(room);
  }
  return blocks_.back();
}

// `check` is the name table's own, so its address stands for it.
void RecordStore::count(std::string_view check, int cycle) {
  const auto is_it = [&](const Count& phase) { return phase.check.data() == check.data() && phase.cycle == cycle; };
  if (counts_.empty() || !is_it(counts_[latest_count_])) {
    latest_count_ = static_cast<std::size_t>(std::ranges::find_if(counts_, is_it) - counts_.begin());
    if (latest_count_ == counts_.size()) counts_.push_back({check, cycle, 0});
  }
  ++counts_[latest_count_].records;
  ++size_;
}

PackedRecord RecordStore::at(RecordPlace place) const {
  PackedRecord record;
  read(place, record);
  return record;
}

RecordStore RecordStore::only(const PhaseFilter& keeps) const {
  RecordStore part(names_);
  part.patterns_ = patterns_;
  part.pattern_by_text_ = pattern_by_text_;
  part.pattern_by_keys_ = pattern_by_keys_;
  RecordPlace place{};
  PackedRecord record;
  std::string_view bytes;
  for (std::size_t i = 0; i < size_; ++i) {
    place = read(place, record, &bytes);
    if (!keeps(record.check, record.cycle)) continue;
    part.block_with_room_for(bytes.size()) += bytes;
    part.count(record.check, record.cycle);
  }
  return part;
}

}  // namespace clusterstress
