#include "collectives/communicator/nccl_log.hpp"

#include <fmt/core.h>
#include <strings.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/text.hpp"

namespace clusterstress {
namespace {

struct Capture {
  int file = -1;
  off_t read_bytes = 0;
  bool relays_warnings = false;
  bool relays_all = false;
  std::string unended_line;
  Reading<std::string> network = Unknown{"NCCL did not log it"};

  void take(std::string_view line) {
    if (const std::string_view name = network_in_log_line(line); !name.empty()) network = printable(name);
    if (relays_all || (relays_warnings && line.find("NCCL WARN") != std::string_view::npos)) {
      fmt::print(stderr, "{}\n", line);
    }
  }
};

Capture capture;

}  // namespace

void capture_nccl_log() {
  if (capture.file >= 0) return;
  if (!environment_variable("NCCL_DEBUG_FILE").empty()) {
    capture.network = Unknown{"NCCL_DEBUG_FILE takes NCCL's log elsewhere"};
    return;
  }
  capture.file = memfd_create("nccl-log", MFD_CLOEXEC);
  if (capture.file < 0) return;

  const std::string level = environment_variable("NCCL_DEBUG");
  capture.relays_warnings = strcasecmp(level.c_str(), "WARN") == 0;
  capture.relays_all = strcasecmp(level.c_str(), "INFO") == 0 || strcasecmp(level.c_str(), "TRACE") == 0;
  if (!capture.relays_all) {
    setenv("NCCL_DEBUG", "INFO", /*replace=*/1);
    setenv("NCCL_DEBUG_SUBSYS", "INIT", /*replace=*/1);
  }
  setenv("NCCL_DEBUG_FILE", fmt::format("/proc/self/fd/{}", capture.file).c_str(), /*replace=*/1);
}

void drain_nccl_log() {
  std::array<char, 4096> piece{};
  while (capture.file >= 0) {
    const ssize_t size_bytes = pread(capture.file, piece.data(), piece.size(), capture.read_bytes);
    if (size_bytes <= 0) break;
    capture.read_bytes += size_bytes;
    for (const char letter : std::string_view(piece.data(), size_bytes)) {
      if (letter == '\n') {
        capture.take(std::exchange(capture.unended_line, {}));
      } else {
        capture.unended_line += letter;
      }
    }
  }
}

Reading<std::string> nccl_network() {
  drain_nccl_log();
  return capture.network;
}

std::string_view network_in_log_line(std::string_view line) {
  constexpr std::string_view lead = "NCCL INFO Using network ";
  const std::size_t at = line.find(lead);
  return at == std::string_view::npos ? std::string_view() : trim(line.substr(at + lead.size()));
}

}  // namespace clusterstress
