#include "src/run/journal_writer.hpp"

#include <fmt/core.h>

#include <cstring>
#include <utility>

#include "base/errors.hpp"
#include "src/records/journal.hpp"
#include "src/records/record_line.hpp"

namespace clusterstress {

JournalWriter::JournalWriter(std::string host, int rank, DiskGuard disk)
    : origin_{placement_phase, std::move(host), rank}, disk_(std::move(disk)) {}

void JournalWriter::start_clock(int rank) {
  const std::lock_guard lock(mutex_);
  origin_.rank = rank;
  clock_.restart();
}

void JournalWriter::open(const std::string& run_folder, const RunInfo& run) {
  const Origin me = origin();
  std::unique_lock lock(mutex_);
  header_ = to_line(make_fact(me, run));
  pending_.insert(0, header_);
  ++records_;
  if (run_folder.empty()) return;
  const std::string path = journal_path(run_folder, me.rank);
  folder_ = journal_folder(run_folder);
  const AppendedFile file = file_.emplace(path, disk_);
  file.append(pending_);
  lock.unlock();

  file.flush();
  if (file.error() == 0) return;
  throw SetupError(fmt::format("cannot write {} on {}: {}", path, me.host, std::strerror(file.error())));
}

void JournalWriter::enter(std::string_view check, int cycle) {
  const std::lock_guard lock(mutex_);
  origin_.check = check;
  origin_.cycle = cycle;
}

Origin JournalWriter::origin() const {
  const std::lock_guard lock(mutex_);
  Origin now = origin_;
  now.time_s = clock_.elapsed().count();
  return now;
}

void JournalWriter::mark_end() {
  {
    const std::lock_guard lock(mutex_);
    record(JournalEnd{records_});
  }
  flush();
}

std::string JournalWriter::drain_pending() {
  const std::lock_guard lock(mutex_);
  if (file_ && file_->error() != 0) {
    give_up(fmt::format("cannot write the journals in {}: {}", folder_, std::strerror(file_->error())));
  }
  if (file_) file_->start_sync();
  return std::exchange(pending_, {});
}

bool JournalWriter::has_failed() const {
  const std::lock_guard lock(mutex_);
  return gave_up_ || (file_ && file_->error() != 0);
}

void JournalWriter::append(const Record& record, bool is_last) {
  const std::string line = to_line(record);
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  closed_ = is_last;
  // This rank may have to report without the journals, long after rank 0 collected its header.
  if (is_last) pending_.insert(0, header_);
  pending_ += line;
  ++records_;
  if (file_) file_->append(line);
}

// The watchdog needs the lock, so it is not held while the disk is waited for.
void JournalWriter::flush() {
  std::unique_lock lock(mutex_);
  const std::optional<AppendedFile> file = file_;
  lock.unlock();
  try {
    if (file) file->flush();
  } catch (const SetupError& error) {
    lock.lock();
    give_up(error.what());
  }
}

// The records still reach rank 0, and this with them.
void JournalWriter::give_up(const std::string& why) {
  pending_ += to_line(make_fact(origin_, CaughtError{ErrorCause::setup, "journalling", why}));
  file_.reset();
  gave_up_ = true;
}

}  // namespace clusterstress
