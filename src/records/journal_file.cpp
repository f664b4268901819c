#include "src/records/journal_file.hpp"

#include <fmt/core.h>

#include "base/files.hpp"
#include "src/records/job_records.hpp"
#include "src/records/journal.hpp"
#include "src/records/record_line.hpp"

namespace clusterstress {
namespace {

template <class T>
std::optional<T> read_as(const RecordView& record) {
  if (!record.is<T>()) return std::nullopt;
  T unpacked;
  read_fields(*record.fields, unpacked);
  return unpacked;
}

class JournalReader {
 public:
  JournalReader(std::string name, const TakeRecord& take) : name_(std::move(name)), take_(take) {}

  std::optional<Fact> read(const std::vector<std::string_view>& lines) {
    LineParser parser;
    std::optional<Fact> broken_off;
    for (std::size_t line = 0; line < lines.size(); ++line) {
      const std::optional<RecordView> record = parser.parse(lines[line]);
      if (!record && trim(lines[line]).empty()) continue;
      // Its records could be those of any run, so none is used.
      if (record && !has_header_ && !take_header(*record))
        return give_up(name_ + " does not say which run it belongs to");
      if (record && belongs_here(*record)) {
        take(*record);
      } else if (record) {
        return give_up(fmt::format("from line {} on, {} holds records of another journal", line + 1, name_));
      } else if (line + 1 < lines.size()) {
        note_damage(fmt::format("line {} of {} is damaged", line + 1, name_));
      } else {
        broken_off = damage(fmt::format("the end of {} is damaged", name_));
      }
    }
    return awaits_end_ ? damage(fmt::format("the end of {} is missing", name_)) : broken_off;
  }

 private:
  bool take_header(const RecordView& record) {
    const std::optional<RunInfo> run = read_as<RunInfo>(record);
    if (run) latest_ = record.origin();
    awaits_end_ = run && run->ends_journals;
    return has_header_ = run.has_value();
  }

  bool belongs_here(const RecordView& record) {
    const bool is_placed_twice = record.is<RankInfo>() && std::exchange(is_placed_, true);
    return record.rank == latest_.rank && record.host == latest_.host && !is_placed_twice;
  }

  void take(const RecordView& record) {
    if (latest_.check != record.check) latest_.check = record.check;
    latest_.cycle = record.cycle;
    latest_.time_s = record.time_s;
    if (const std::optional<JournalEnd> end = read_as<JournalEnd>(record)) {
      awaits_end_ = false;
      if (end->records_before != records_read_) {
        note_damage(fmt::format("{} has {} records, but its rank wrote {}", name_, records_read_, end->records_before));
      }
    }
    ++records_read_;
    take_(record);
  }

  Fact damage(std::string reason) const { return make_fact(latest_, Unfinished{std::move(reason)}); }
  void note_damage(std::string reason) const { take_(view_of(damage(std::move(reason)))); }

  std::nullopt_t give_up(std::string reason) const {
    note_damage(std::move(reason));
    return std::nullopt;
  }

  std::string name_;
  const TakeRecord& take_;
  Origin latest_{placement_phase};
  std::size_t records_read_ = 0;
  bool has_header_ = false;
  bool awaits_end_ = false;
  bool is_placed_ = false;
};

}  // namespace

std::optional<Fact> read_journal_file(const std::string& path, const TakeRecord& take) {
  const std::string text = read_input_file(path, largest_journal_bytes);
  if (path.ends_with(".jsonl")) return JournalReader(path.substr(path.rfind('/') + 1), take).read(split_lines(text));
  // A heartbeat may have been caught in the middle of a write, and a missing one is itself an answer.
  LineParser parser;
  for (const std::string_view line : split_lines(text)) {
    if (const std::optional<RecordView> record = parser.parse(trim(line))) take(*record);
  }
  return std::nullopt;
}

}  // namespace clusterstress
