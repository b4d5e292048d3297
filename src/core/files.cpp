#include "core/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <filesystem>

#include "core/fail.h"

namespace raddle {

void require_path(std::string_view operation, const std::string& path) {
  if (path.find('\0') != std::string::npos)
    fail<FileError>("{}: a path cannot hold a null character.", operation);
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

void replace_file(std::string_view operation, const std::string& path, std::string_view bytes) {
  namespace fs = std::filesystem;
  static std::atomic<int> drafts = 0;
  require_path(operation, path);
  std::error_code is_new;
  const fs::path real = fs::canonical(path, is_new);
  if (!is_new && !fs::is_regular_file(real, is_new))
    fail<FileError>("{}: cannot write {}: it is not a file.", operation, path);
  const std::string target = is_new ? path : real.string();
  const std::string draft = text("{}.{}-{}.draft", target, getpid(), drafts++);
  const int descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  const bool is_done = descriptor >= 0 && write_all(descriptor, bytes) && fsync(descriptor) == 0 &&
                       rename(draft.c_str(), target.c_str()) == 0;
  const int cause = errno;
  if (descriptor >= 0) close(descriptor);
  if (is_done) return;
  if (descriptor >= 0) unlink(draft.c_str());
  fail<FileError>("{}: cannot write {}: {}.", operation, path, std::strerror(cause));
}

}  // namespace raddle
