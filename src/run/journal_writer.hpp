#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "base/units.hpp"
#include "src/records/record.hpp"
#include "src/records/recorder.hpp"
#include "src/records/run_info.hpp"
#include "src/run/appended_file.hpp"

namespace clusterstress {

// One rank's Recorder. It appends each record to the rank's journal, and keeps it until rank 0 collects it.
// Recording never waits for the disk. A journal that is full or hangs adds a set-up error to what rank 0 collects.
class JournalWriter final : public Recorder {
 public:
  JournalWriter(std::string host, int rank, DiskGuard disk = {});

  // Once MPI has told the rank. All ranks do this together, so that their clocks agree.
  void start_clock(int rank);
  // Starts the journal, unless `run_folder` is empty, with its header and whatever is already recorded.
  // Throws SetupError.
  void open(const std::string& run_folder, const RunInfo& run);
  void enter(std::string_view check, int cycle);
  Origin origin() const override;

  // What other threads record after this is dropped: a run that is being torn down shows faults that are not there.
  // Waits until the journal is written.
  template <class T>
  void record_last(T fact) {
    append(make_fact(origin(), std::move(fact)), true);
    flush();
  }

  // Once the run has come to its end on this rank. Waits until the journal is written.
  void mark_end();

  // The lines recorded since the last call. Also starts to make them safe from a loss of power.
  std::string drain_pending();
  // Whether records have been lost to the journal.
  bool has_failed() const;

 private:
  void write(Record record) override { append(record, false); }
  void append(const Record& record, bool is_last);
  void flush();
  void give_up(const std::string& why);

  mutable std::recursive_mutex mutex_;
  Origin origin_;
  Stopwatch clock_;
  std::string folder_;
  DiskGuard disk_;
  std::optional<AppendedFile> file_;
  std::string header_;
  std::string pending_;
  std::size_t records_ = 0;
  bool closed_ = false;
  bool gave_up_ = false;
};

}  // namespace clusterstress
