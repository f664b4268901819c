#include "src/run/progress_line.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "base/text.hpp"
#include "collectives/world/launch.hpp"

namespace clusterstress {
namespace {

// Leaves the cursor at the line's start, so that whatever is printed next covers it. It gets there by going up and
// then down, since Open MPI 5 holds back text without a newline, and then adds it to standard output.
std::string in_place(std::string_view text) { return fmt::format("\r\x1b[K{}\r\x1bM\n", text); }

// A launcher gives its ranks pipes. Where it is this process's parent, its own standard error tells the truth.
bool user_watches_a_terminal() {
  if (environment_variable("TERM") == "dumb") return false;
  if (!detect_launch()) return isatty(STDERR_FILENO) != 0;
  std::error_code ignored;
  const std::string target = std::filesystem::read_symlink(fmt::format("/proc/{}/fd/2", getppid()), ignored);
  return target.starts_with("/dev/pts/") || target.starts_with("/dev/tty");
}

std::string clock_text(Seconds time) {
  const auto seconds = static_cast<long>(time.count());
  if (seconds < 3600) return fmt::format("{}:{:02}", seconds / 60, seconds % 60);
  return fmt::format("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

}  // namespace

ProgressLine::ProgressLine(std::function<std::string()> status_text)
    : status_text_(std::move(status_text)), on_terminal_(user_watches_a_terminal()), thread_([this] {
        std::unique_lock lock(mutex_);
        while (!wake_.wait_for(lock, Seconds(on_terminal_ ? 0.5 : 60), [this] { return dismissed_; })) draw();
      }) {}

ProgressLine::~ProgressLine() {
  {
    const std::lock_guard lock(mutex_);
    dismissed_ = true;
  }
  wake_.notify_one();
  thread_.join();
  if (on_terminal_) std::fputs(in_place("").c_str(), stderr);
}

void ProgressLine::begin(std::string label, Seconds budget, Seconds later) {
  const std::lock_guard lock(mutex_);
  label_ = std::move(label);
  budget_ = budget;
  later_ = later;
  began_.restart();
  draw();
}

void ProgressLine::set_failures(std::size_t count) {
  const std::lock_guard lock(mutex_);
  failures_ = count;
}

void ProgressLine::draw() {
  if (label_.empty()) return;
  const Seconds left = std::max(budget_ - began_.elapsed(), Seconds(0)) + later_;
  std::string line = fmt::format("{}, about {} left", label_, clock_text(left));
  if (const std::string sensors = status_text_(); !sensors.empty()) line += ", " + sensors;
  if (failures_ != 0) line += ", " + counted(failures_, "failure") + " so far";
  line = on_terminal_ ? in_place(line.substr(0, 79)) : line + '\n';
  std::fputs(line.c_str(), stderr);
}

}  // namespace clusterstress
