#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/reading.hpp"

namespace clusterstress {

// A whole file, or why not. One that is larger than `limit_bytes` is refused.
Reading<std::string> read_file(const std::string& path, std::size_t limit_bytes);

// A file that the user named, less any byte-order mark. Throws SetupError.
std::string read_input_file(const std::string& path, std::size_t limit_bytes);

// One value under /sys or /proc, trimmed.
Reading<std::string> read_attribute(const std::string& path);
Reading<std::uint64_t> read_count(const std::string& path);

// The sorted names in a folder; none if it cannot be read.
std::vector<std::string> list_folder(const std::string& path);

// Writes beside `path` and renames over it in commit(), so that a crash or a full disk leaves the old file whole.
// Throws SetupError.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::string_view text);
  void commit();
  // Does not wait for the disk, so a loss of power may leave the file empty. It suits one of hundreds that can be made
  // again.
  void commit_without_sync();

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  std::string draft_path_;
  std::FILE* draft_;
  std::size_t bytes_since_write_back_ = 0;
};

void write_file(const std::string& path, std::string_view text);

}  // namespace clusterstress
