#include "core/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>

#include "core/fail.h"

namespace raddle {

void require_path(std::string_view operation, const std::string& path) {
  if (path.find('\0') != std::string::npos)
    fail<FileError>("{}: a path cannot hold a null character.", operation);
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    // macOS refuses more than 2 GiB at once.
    const ssize_t written = write(descriptor, bytes.data(), std::min<std::size_t>(bytes.size(), 1 << 30));
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(written);
  }
  return true;
}

FileDraft::FileDraft(std::string_view operation, std::string path)
    : operation_(operation), path_(std::move(path)) {
  namespace fs = std::filesystem;
  constexpr int most_links = 40;
  static std::atomic<int> drafts = 0;
  require_path(operation, path_);
  fs::path target = path_;
  std::error_code is_no_link;
  for (int links = 0; links < most_links && fs::is_symlink(target, is_no_link); ++links)
    target = target.parent_path() / fs::read_symlink(target, is_no_link);
  target_ = target.string();

  struct stat old {};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  require(replaces || errno == ENOENT);
  if (replaces && !S_ISREG(old.st_mode)) refuse("it is not a file");
  // Renaming would get round a file's own protection.
  require(!replaces || faccessat(AT_FDCWD, target_.c_str(), W_OK, AT_EACCESS) == 0);
  // Another machine or container that shares the folder may have the same process id.
  do {
    draft_ = (target.parent_path() / text(".raddle-{}-{}.draft", getpid(), drafts++)).string();
    descriptor_ = open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
  } while (descriptor_ < 0 && errno == EEXIST);
  require(descriptor_ >= 0);
  // Not every file system has owners and modes.
  if (replaces) {
    [[maybe_unused]] const int is_other_users = fchown(descriptor_, old.st_uid, old.st_gid);
    fchmod(descriptor_, old.st_mode & 0777);
  }
}

FileDraft::~FileDraft() {
  close(descriptor_);
  if (!draft_.empty()) unlink(draft_.c_str());
}

void FileDraft::refuse(std::string_view cause) const {
  fail<FileError>("{}: cannot write {}: {}.", operation_, path_, cause);
}

void FileDraft::require(bool succeeded) const {
  if (!succeeded) refuse(std::generic_category().message(errno));
}

void FileDraft::append(std::string_view bytes) {
  require(write_all(descriptor_, bytes));
  size_ += bytes.size();
}

void FileDraft::overwrite(std::uint64_t offset, std::string_view bytes) {
  require(lseek(descriptor_, static_cast<off_t>(offset), SEEK_SET) >= 0 && write_all(descriptor_, bytes) &&
          lseek(descriptor_, 0, SEEK_END) >= 0);
}

void FileDraft::commit() {
  require(fsync(descriptor_) == 0 && rename(draft_.c_str(), target_.c_str()) == 0);
  draft_.clear();
}

std::string in_small_letters(std::string name) {
  // std::tolower would follow the host's locale.
  for (char& letter : name) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 32) : letter;
  return name;
}

std::string extension_of(const std::string& path) {
  return in_small_letters(std::filesystem::path(path).extension().string());
}

}  // namespace raddle
