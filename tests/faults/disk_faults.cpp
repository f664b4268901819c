// Preloaded over the C library. While the file HANG_WHILE exists, calls on what lies in the folder HANG_UNDER do not
// return, as on a network file system whose server is gone. With HANG_RANK, that holds for that rank alone. With
// FAIL_SYNCS, the server turns out to be full only when a file is synced.
#undef _FORTIFY_SOURCE  // It would define open() itself.
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

std::string_view setting(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void hang_if_asked(std::string_view path) {
  if (setting("HANG_UNDER").empty() || !path.starts_with(setting("HANG_UNDER"))) return;
  if (!setting("HANG_RANK").empty() && setting("HANG_RANK") != setting("OMPI_COMM_WORLD_RANK")) return;
  while (faccessat(AT_FDCWD, setting("HANG_WHILE").data(), F_OK, 0) == 0) usleep(50'000);
}

std::string path_of(int file) {
  std::array<char, 4096> path{};
  return readlink(("/proc/self/fd/" + std::to_string(file)).c_str(), path.data(), path.size() - 1) < 0 ? ""
                                                                                                       : path.data();
}

template <class Function>
Function* real(const char* name, std::string_view path) {
  hang_if_asked(path);
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = (flags & (O_CREAT | O_TMPFILE)) != 0 ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return real<int(const char*, int, ...)>("open", path)(path, flags, mode);
}

FILE* fopen(const char* path, const char* mode) {
  return real<FILE*(const char*, const char*)>("fopen", path)(path, mode);
}

DIR* opendir(const char* path) { return real<DIR*(const char*)>("opendir", path)(path); }

int stat(const char* path, struct stat* status) noexcept {
  return real<int(const char*, struct stat*)>("stat", path)(path, status);
}

int access(const char* path, int how) noexcept { return real<int(const char*, int)>("access", path)(path, how); }

int mkdir(const char* path, mode_t mode) noexcept { return real<int(const char*, mode_t)>("mkdir", path)(path, mode); }

int remove(const char* path) noexcept { return real<int(const char*)>("remove", path)(path); }

int rename(const char* from, const char* to) noexcept {
  return real<int(const char*, const char*)>("rename", to)(from, to);
}

int fdatasync(int file) {
  if (setting("FAIL_SYNCS").empty()) return real<int(int)>("fdatasync", path_of(file))(file);
  errno = ENOSPC;
  return -1;
}

ssize_t write(int file, const void* data, size_t size) {
  return real<ssize_t(int, const void*, size_t)>("write", path_of(file))(file, data, size);
}
