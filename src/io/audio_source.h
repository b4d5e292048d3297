#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/mapped_file.h"

namespace raddle::io {

/// The bytes of an audio file or pipe, as libsndfile reads them. That library passes over a missing end in
/// silence, so containers that tell their own length are checked here.
class AudioSource {
 public:
  /// Throws FileError if the file is missing, empty or cut off.
  explicit AudioSource(const std::string& path);

  std::int64_t size() const { return std::ssize(bytes_); }
  std::int64_t position() const { return position_; }
  /// Returns the new position, or -1.
  std::int64_t seek(std::int64_t offset, int whence);
  std::int64_t read(char* destination, std::int64_t count);

 private:
  std::int64_t number_at(std::int64_t offset, int bytes, bool big_endian) const;
  void require_size(std::int64_t promised) const;
  void check_wav(bool big_endian);
  void check_ogg() const;

  std::string path_;
  std::optional<MappedFile> file_;
  std::string piped_;
  std::string_view bytes_;
  std::int64_t position_ = 0;
  /// Where a WAV that was written to a pipe lacks its length. Those four bytes read as the largest one.
  std::optional<std::int64_t> missing_length_;
};

}  // namespace raddle::io
