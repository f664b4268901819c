#pragma once

#include <mutex>
#include <string>

#include "base/units.hpp"
#include "src/records/record.hpp"
#include "src/records/recorder.hpp"
#include "src/records/run_info.hpp"

namespace clusterstress {

// One rank's Recorder. It appends each record to the rank's journal, and keeps it until rank 0 collects it.
class Journalist final : public Recorder {
 public:
  Journalist(std::string host, int rank);
  ~Journalist() override;

  // Starts the clock, and the journal unless `run_folder` is empty. Throws SetupError.
  void open(const std::string& run_folder, const RunInfo& run, int rank);
  void enter(std::string_view check, int cycle);
  Origin origin() const;

  void measure(std::string_view metric, double value, std::string_view unit, Fields labels) override;
  void note(std::string_view kind, Fields fields) override;

  // The lines recorded since the last call.
  std::string take_news();

 private:
  void append(const Record& record);

  mutable std::mutex mutex_;
  Origin origin_;
  Stopwatch clock_;
  std::string path_;
  int file_ = -1;
  std::string news_;
};

}  // namespace clusterstress
