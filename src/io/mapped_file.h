#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "core/fail.h"

namespace raddle::io {

/// Throws FileError with the file's name and the cause.
template <typename... Arguments>
[[noreturn]] void refuse(std::string_view path, std::string_view cause, const Arguments&... arguments) {
  fail<FileError>("load: {}: {}", path, text(cause, arguments...));
}

/// A whole regular file, mapped for reading.
class MappedFile {
 public:
  /// Throws FileError if the file is missing, unreadable or empty.
  explicit MappedFile(std::string path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  const std::string& path() const { return path_; }
  std::string_view bytes() const { return {data_, size_}; }

  /// Takes the pages under `part` out of the process's resident memory. A later read brings them back.
  void release(std::string_view part) const;

 private:
  std::string path_;
  char* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace raddle::io
