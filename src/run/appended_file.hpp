#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "src/run/watchdog/disk_guard.hpp"

namespace clusterstress {

// A new file that only grows. What is appended goes to the disk at once, but no caller waits for that. Any thread may
// call.
class AppendedFile {
 public:
  // Nothing is made until the first text is appended. The folder is made too.
  AppendedFile(std::string path, DiskGuard disk);

  void append(std::string_view text) const;
  // Returns once all that was appended is written or has failed. Throws SetupError if the disk hangs.
  void flush() const;
  // Has all that was appended leave this host's memory, where a network file system would keep it for half a minute.
  // Does not wait for that.
  void start_sync() const;
  // The errno that ended the file, or 0. Nothing is written after one, since a file with a hole could pass for whole.
  int error() const;

 private:
  struct Backlog;

  std::shared_ptr<Backlog> backlog_;
  DiskGuard disk_;
};

}  // namespace clusterstress
