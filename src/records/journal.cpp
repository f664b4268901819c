#include "src/records/journal.hpp"

#include <fmt/core.h>

#include <deque>
#include <filesystem>
#include <future>
#include <map>
#include <span>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/host_list.hpp"
#include "base/text.hpp"
#include "src/records/attempt_records.hpp"
#include "src/records/job_records.hpp"
#include "src/records/journal_file.hpp"

namespace clusterstress {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t files_per_batch = 1024;
// More than a small machine has cores, which hides a shared file system's latency.
constexpr std::size_t batches_at_once = 4;

struct NaturalOrder {
  bool operator()(const std::string& left, const std::string& right) const { return natural_less(left, right); }
};

// By name. Of several copies of one file, the longest saw the most.
std::map<std::string, std::string, NaturalOrder> find_journals(const std::string& folder) {
  std::map<std::string, std::string, NaturalOrder> found;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    const std::string name = path.filename();
    if (number_of_attempt_folder(name)) entry.disable_recursion_pending();
    if (!name.starts_with("rank-") || !(name.ends_with(".jsonl") || name.ends_with(".pulse"))) continue;
    const auto [known, is_new] = found.try_emplace(name, path);
    if (is_new || !name.ends_with(".jsonl")) continue;

    const std::string first = read_input_file(known->second, largest_journal_bytes);
    const std::string second = read_input_file(path, largest_journal_bytes);
    if (!first.starts_with(second) && !second.starts_with(first)) {
      throw SetupError(
          fmt::format("{} and {} come from different runs; name each run's own folder", known->second, path.string()));
    }
    if (second.size() > first.size()) known->second = path;
  }
  if (error) throw SetupError(fmt::format("cannot read {}: {}", folder, error.message()));
  return found;
}

void check_header(const Fields& header, const std::string& path, const std::string& run_id) {
  RunInfo run;
  read_fields(header, run);
  if (run.format > journal_version) {
    throw SetupError(path + " was written by a later release of clusterstress");
  }
  if (!run_id.empty() && run_id != run.id) {
    throw SetupError(path + " comes from another run than the journals beside it");
  }
}

// What some of a run's files hold.
struct Batch {
  Evidence evidence;
  std::vector<Fact> if_run_ended;

  // `run_id` is empty until a header has given it.
  void add_file(const std::string& path, const std::string& run_id) {
    std::optional<Fact> broken_off = read_journal_file(path, [&](const RecordView& record) {
      if (record.is<RunInfo>()) check_header(*record.fields, path, run_id);
      evidence.add(record);
    });
    if (broken_off) if_run_ended.push_back(std::move(*broken_off));
  }

  void add(Batch&& later) {
    evidence.add_all(std::move(later.evidence));
    std::ranges::move(later.if_run_ended, std::back_inserter(if_run_ended));
  }
};

Batch read_batch(std::span<const std::string> paths, const std::string& run_id) {
  Batch batch;
  for (const std::string& path : paths) batch.add_file(path, run_id);
  return batch;
}

// Each batch is read and packed on a thread of its own. They are added in order.
void add_files(std::span<const std::string> paths, Batch& all) {
  std::deque<std::future<Batch>> ahead;
  for (; !paths.empty() || !ahead.empty(); ahead.pop_front()) {
    while (!paths.empty() && ahead.size() < batches_at_once) {
      const std::span<const std::string> next = paths.first(std::min(files_per_batch, paths.size()));
      ahead.push_back(std::async(std::launch::async | std::launch::deferred, read_batch, next, all.evidence.run().id));
      paths = paths.subspan(next.size());
    }
    all.add(ahead.front().get());
  }
}

}  // namespace

std::string journal_folder(const std::string& run_folder) { return run_folder + "/journals"; }

std::string journal_path(const std::string& run_folder, int rank) {
  return fmt::format("{}/rank-{}.jsonl", journal_folder(run_folder), rank);
}

std::string heartbeat_path(const std::string& run_folder, int rank) {
  return fmt::format("{}/rank-{}.pulse", journal_folder(run_folder), rank);
}

std::string baseline_copy_path(const std::string& run_folder) { return journal_folder(run_folder) + "/baseline.json"; }

Evidence read_journals(const std::string& folder) {
  std::vector<std::string> paths;
  for (auto& [name, path] : find_journals(folder)) paths.push_back(std::move(path));

  Batch all;
  const std::string& run_id = all.evidence.run().id;
  auto next = paths.cbegin();
  for (; next != paths.cend() && run_id.empty(); ++next) all.add_file(*next, run_id);
  if (run_id.empty()) throw SetupError(folder + " holds no journals of a clusterstress run");
  add_files({next, paths.cend()}, all);

  if (all.evidence.has<RunEnded>()) {
    for (Fact& damage : all.if_run_ended) all.evidence.add(std::move(damage));
  }
  return std::move(all.evidence);
}

}  // namespace clusterstress
