#include "src/run/appended_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>
#include <mutex>
#include <utility>

namespace clusterstress {

struct AppendedFile::Backlog {
  explicit Backlog(std::filesystem::path its_path) : path(std::move(its_path)) {}
  ~Backlog() {
    if (file >= 0) close(file);
  }
  Backlog(const Backlog&) = delete;
  Backlog& operator=(const Backlog&) = delete;

  // True if no errand is at work on it yet.
  bool add(std::string_view more) {
    const std::lock_guard lock(adding);
    text += more;
    return !std::exchange(has_errand, true);
  }

  std::string take() {
    const std::lock_guard lock(adding);
    has_errand = !text.empty();
    return std::exchange(text, {});
  }

  void write_out() {
    const std::lock_guard lock(writing);
    for (std::string next = take(); !next.empty(); next = take()) {
      if (error == 0 && !((file >= 0 || create()) && write_all(next))) error = errno;
    }
  }

  // The lock is not held meanwhile, so that a slow sync does not hold up a rank's last words.
  void sync() {
    write_out();
    if (file >= 0 && fdatasync(file) != 0 && errno != EINVAL && error == 0) error = errno;
  }

  bool create() {
    std::error_code ignored;  // Opening the file names the cause.
    std::filesystem::create_directories(path.parent_path(), ignored);
    file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666);
    return file >= 0;
  }

  bool write_all(std::string_view rest) const {
    while (!rest.empty()) {
      const ssize_t written = write(file, rest.data(), rest.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) rest.remove_prefix(static_cast<std::size_t>(written));
    }
    return true;
  }

  const std::filesystem::path path;
  std::atomic<int> error = 0;

  std::mutex adding;  // Never held while the disk is waited for.
  std::string text;
  bool has_errand = false;

  std::mutex writing;
  std::atomic<int> file = -1;
};

AppendedFile::AppendedFile(std::string path, DiskGuard disk)
    : backlog_(std::make_shared<Backlog>(std::move(path))), disk_(std::move(disk)) {}

void AppendedFile::append(std::string_view text) const {
  if (backlog_->add(text)) disk_.start([backlog = backlog_] { backlog->write_out(); });
}

void AppendedFile::flush() const {
  disk_.run(backlog_->path.parent_path(), [backlog = backlog_] { backlog->write_out(); });
}

void AppendedFile::start_sync() const {
  disk_.start([backlog = backlog_] { backlog->sync(); }, DiskGuard::Size::large);
}

int AppendedFile::error() const { return backlog_->error; }

}  // namespace clusterstress
