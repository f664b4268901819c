#include "base/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace clusterstress {
namespace {

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

Unknown unreadable(const std::string& path) { return {fmt::format("cannot read {}: {}", path, std::strerror(errno))}; }

Unknown too_large(const std::string& path, std::size_t limit_bytes) {
  return {fmt::format("{} is larger than the limit of {}", path, format_bytes(limit_bytes))};
}

}  // namespace

Reading<std::string> read_file(const std::string& path, std::size_t limit_bytes) {
  const std::unique_ptr<std::FILE, CloseFile> file(std::fopen(path.c_str(), "rbe"));
  struct stat status {};
  if (!file || fstat(fileno(file.get()), &status) != 0) return unreadable(path);
  if (static_cast<std::size_t>(status.st_size) > limit_bytes) return too_large(path, limit_bytes);

  std::string text(static_cast<std::size_t>(status.st_size), '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  // Pipes and the kernel's files do not know their size.
  std::array<char, 16 * KiB> chunk;
  while (const std::size_t count = std::fread(chunk.data(), 1, chunk.size(), file.get())) {
    text.append(chunk.data(), count);
    if (text.size() > limit_bytes) return too_large(path, limit_bytes);
  }
  if (std::ferror(file.get()) != 0) return unreadable(path);
  return text;
}

std::string read_input_file(const std::string& path, std::size_t limit_bytes) {
  const Reading<std::string> text = read_file(path, limit_bytes);
  if (!text.known()) throw SetupError(text.reason());
  if (text->starts_with("\xFF\xFE") || text->starts_with("\xFE\xFF")) {
    throw SetupError(path + " is saved as UTF-16; save it as UTF-8");
  }
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::string plain = text->substr(text->starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
  // Spreadsheets on a Mac can still end lines with a carriage return alone.
  if (plain.find('\n') == std::string::npos) std::ranges::replace(plain, '\r', '\n');
  return plain;
}

Reading<std::string> read_attribute(const std::string& path) {
  const Reading<std::string> text = read_file(path, 64 * KiB);
  if (!text.known()) return Unknown{text.reason()};
  return std::string(trim(*text));
}

Reading<std::uint64_t> read_count(const std::string& path) {
  const Reading<std::string> text = read_attribute(path);
  if (!text.known()) return Unknown{text.reason()};
  if (const auto count = parse_number<std::uint64_t>(*text)) return *count;
  return Unknown{fmt::format("{} reads \"{}\"", path, printable(text->substr(0, 40)))};
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::sort(names.begin(), names.end());
  return names;
}

AtomicFile::AtomicFile(std::string path)
    : path_(std::move(path)),
      draft_path_(fmt::format("{}.{}.draft", path_, syscall(SYS_gettid))),
      draft_(std::fopen(draft_path_.c_str(), "wbe")) {
  if (draft_ == nullptr) fail();
}

AtomicFile::~AtomicFile() {
  std::fclose(draft_);
  std::remove(draft_path_.c_str());
}

void AtomicFile::write(std::string_view text) {
  if (!text.empty() && std::fwrite(text.data(), 1, text.size(), draft_) != text.size()) fail();
  // The disk may as well start on a large file before commit() waits for it.
  bytes_since_write_back_ += text.size();
  if (bytes_since_write_back_ < 16 * MiB) return;
  bytes_since_write_back_ = 0;
  sync_file_range(fileno(draft_), 0, 0, SYNC_FILE_RANGE_WRITE);
}

void AtomicFile::commit() {
  if (std::fflush(draft_) != 0 || fsync(fileno(draft_)) != 0) fail();
  commit_without_sync();
}

void AtomicFile::commit_without_sync() {
  if (std::fflush(draft_) != 0 || std::rename(draft_path_.c_str(), path_.c_str()) != 0) fail();
}

void AtomicFile::fail() const { throw SetupError(fmt::format("cannot write {}: {}", path_, std::strerror(errno))); }

void write_file(const std::string& path, std::string_view text) {
  AtomicFile file(path);
  file.write(text);
  file.commit();
}

}  // namespace clusterstress
