#include "src/run/journalist.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "base/errors.hpp"
#include "src/records/journal.hpp"
#include "src/records/record_line.hpp"

namespace clusterstress {
namespace {

bool write_all(int file, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(file, text.data(), text.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) text.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

}  // namespace

Journalist::Journalist(std::string host, int rank) : origin_{"placement", std::move(host), rank} {}

Journalist::~Journalist() {
  if (file_ >= 0) close(file_);
}

void Journalist::start_clock(int rank) {
  const std::lock_guard lock(mutex_);
  origin_.rank = rank;
  clock_.restart();
}

void Journalist::open(const std::string& run_folder, const RunInfo& run) {
  const std::string header = to_line(journal_header(origin(), run));
  const std::lock_guard lock(mutex_);
  news_.insert(0, header);
  if (run_folder.empty()) return;
  std::error_code ignored;  // Opening the file names the cause.
  std::filesystem::create_directories(journal_folder(run_folder), ignored);
  const std::string path = journal_path(run_folder, origin_.rank);
  file_ = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666);
  if (file_ < 0 || !write_all(file_, news_)) {
    throw SetupError(fmt::format("cannot write {} on {}: {}", path, origin_.host, std::strerror(errno)));
  }
  folder_ = journal_folder(run_folder);
}

void Journalist::enter(std::string_view check, int cycle) {
  const std::lock_guard lock(mutex_);
  origin_.check = check;
  origin_.cycle = cycle;
}

Origin Journalist::origin() const {
  const std::lock_guard lock(mutex_);
  Origin now = origin_;
  now.time_s = clock_.elapsed().count();
  return now;
}

void Journalist::measure(std::string_view metric, double value, std::string_view unit, Fields labels) {
  append(Measurement{origin(), std::string(metric), value, std::string(unit), std::move(labels)});
}

void Journalist::note(std::string_view kind, Fields fields) {
  append(Fact{origin(), std::string(kind), std::move(fields)});
}

std::string Journalist::take_news() {
  const std::lock_guard lock(mutex_);
  return std::exchange(news_, {});
}

void Journalist::note_last(std::string_view kind, Fields fields) {
  append(Fact{origin(), std::string(kind), std::move(fields)}, true);
}

void Journalist::append(const Record& record, bool is_last) {
  const std::string line = to_line(record);
  const std::lock_guard lock(mutex_);
  if (closed_) return;
  closed_ = is_last;
  news_ += line;
  if (file_ < 0 || write_all(file_, line)) return;

  // The records still reach rank 0. A journal with a hole in it could pass for a whole one, so this one ends here.
  const std::string message = fmt::format("cannot write the journals in {}: {}", folder_, std::strerror(errno));
  news_ += to_line(Fact{origin_, "error", {{"cause", "setup"}, {"during", "journalling"}, {"message", message}}});
  close(std::exchange(file_, -1));
}

}  // namespace clusterstress
