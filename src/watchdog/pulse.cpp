#include "src/watchdog/pulse.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <tuple>

#include "base/files.hpp"
#include "src/records/record_line.hpp"

namespace clusterstress {
namespace {

// One write of a fixed size replaces the last pulse whole, and needs no new space on a full disk.
constexpr std::size_t pulse_bytes = 1024;

std::string last_word_path(const std::string& folder) { return folder + "/last-word"; }

}  // namespace

void write_pulse(const std::string& path, const Fact& pulse) {
  std::string line = to_line(pulse);
  line.pop_back();
  line.resize(pulse_bytes - 1, ' ');
  line += '\n';
  // Closing the file is what makes NFS show it to other hosts.
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  if (file < 0) return;
  std::ignore = write(file, line.data(), line.size());
  close(file);
}

std::optional<Fact> read_pulse(const std::string& path) {
  for (int tries = 0; tries < 2; ++tries) {  // The first may meet a write.
    std::optional<Record> record = parse_record(read_file(path, pulse_bytes).value_or(""));
    if (record && std::holds_alternative<Fact>(*record)) return std::get<Fact>(std::move(*record));
  }
  return std::nullopt;
}

bool claim_last_word(const std::string& folder) {
  const int file = open(last_word_path(folder).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  return file >= 0 && close(file) == 0;
}

bool last_word_is_taken(const std::string& folder) { return access(last_word_path(folder).c_str(), F_OK) == 0; }

}  // namespace clusterstress
