#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace raddle {

/// Throws FileError for a path that the system would cut short.
void require_path(std::string_view operation, const std::string& path);

/// False, with the cause in `errno`, if not all of it was written.
bool write_all(int descriptor, std::string_view bytes);

/// A new file that takes the place of `path` once it is whole, so a crash or a full disk leaves the old one.
/// A symbolic link is followed, and permissions are kept. Every failure is a FileError.
class FileDraft {
 public:
  FileDraft(std::string_view operation, std::string path);
  FileDraft(const FileDraft&) = delete;
  FileDraft& operator=(const FileDraft&) = delete;
  /// Removes a draft that was not committed.
  ~FileDraft();

  std::uint64_t size() const { return size_; }
  void append(std::string_view bytes);
  void overwrite(std::uint64_t offset, std::string_view bytes);
  void commit();

 private:
  [[noreturn]] void refuse(std::string_view cause) const;
  void require(bool succeeded) const;

  std::string operation_;
  std::string path_;
  std::string target_;
  std::string draft_;
  int descriptor_ = -1;
  std::uint64_t size_ = 0;
};

std::string in_small_letters(std::string name);
/// The extension in small letters, with its dot.
std::string extension_of(const std::string& path);

}  // namespace raddle
