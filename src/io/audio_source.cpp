#include "io/audio_source.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <utility>

#include "core/arithmetic.h"

namespace raddle::io {
namespace {

/// A writer that cannot seek back leaves a length of 0, or one near 2^31 or 2^32.
bool is_placeholder(std::int64_t length) {
  constexpr std::int64_t slack = 1 << 20;
  const std::int64_t rest = (length + slack) % (std::int64_t{1} << 31);
  return length > slack && rest < slack + 256;
}

}  // namespace

AudioSource::AudioSource(const std::string& path) : path_(path) {
  std::error_code ignored;
  if (std::filesystem::is_fifo(path, ignored)) {
    const std::ifstream pipe(path, std::ios::binary);
    if (!pipe) refuse(path, "the pipe cannot be opened");
    std::ostringstream all;
    all << pipe.rdbuf();
    piped_ = std::move(all).str();
    if (piped_.empty()) refuse(path, "the pipe is empty");
    bytes_ = piped_;
  } else {
    bytes_ = file_.emplace(path).bytes();
  }

  const std::string_view form = bytes_.substr(std::min<std::size_t>(8, bytes_.size()));
  if (bytes_.starts_with("RIFF") || bytes_.starts_with("RIFX")) {
    require_size(12);
    if (form.starts_with("WAVE")) check_wav(bytes_[3] == 'X');
  } else if (bytes_.starts_with("FORM") && form.starts_with("AIF")) {
    // The last byte may only be padding.
    if (const std::int64_t length = number_at(4, 4, true); !is_placeholder(length)) require_size(length + 7);
  } else if (bytes_.starts_with("OggS")) {
    check_ogg();
  }
}

std::int64_t AudioSource::seek(std::int64_t offset, int whence) {
  const std::int64_t origin = whence == SEEK_CUR ? position_ : whence == SEEK_END ? size() : 0;
  const std::int64_t target = checked_add(origin, offset).value_or(-1);
  return target < 0 ? -1 : position_ = target;
}

std::int64_t AudioSource::read(char* destination, std::int64_t count) {
  count = std::min(count, size() - position_);
  if (count <= 0) return 0;
  bytes_.copy(destination, count, position_);
  if (missing_length_) {
    const std::int64_t start = *missing_length_ - position_;
    for (std::int64_t i = std::max<std::int64_t>(start, 0); i < std::min(start + 4, count); ++i)
      destination[i] = '\xff';
  }
  position_ += count;
  return count;
}

std::int64_t AudioSource::number_at(std::int64_t offset, int bytes, bool big_endian) const {
  require_size(offset + bytes);
  std::int64_t number = 0;
  for (int i = 0; i < bytes; ++i) {
    number = number << 8 | static_cast<unsigned char>(bytes_[offset + (big_endian ? i : bytes - 1 - i)]);
  }
  return number;
}

void AudioSource::require_size(std::int64_t promised) const {
  if (promised > size())
    refuse(path_, "the file is cut off: it has {} bytes, and needs at least {}.", size(), promised);
}

void AudioSource::check_wav(bool big_endian) {
  const bool is_finished = number_at(4, 4, big_endian) + 8 == size();
  for (std::int64_t chunk = 12;;) {
    if (is_finished && chunk + 8 > size()) refuse(path_, "the WAV file has no samples chunk");
    const std::int64_t length = number_at(chunk + 4, 4, big_endian);
    const std::int64_t end = chunk + 8 + length;
    if (bytes_.substr(chunk, 4) != "data") {
      chunk = end + length % 2;
    } else if (!is_finished && (length == 0 || is_placeholder(length))) {
      missing_length_ = chunk + 4;
      return;
    } else {
      return require_size(end);
    }
  }
}

void AudioSource::check_ogg() const {
  constexpr int header_bytes = 27;
  constexpr int ends_stream = 4;
  bool is_ended = false;
  std::int64_t page = 0;
  while (bytes_.substr(page).starts_with("OggS")) {
    is_ended = (number_at(page + 5, 1, false) & ends_stream) != 0;
    const std::int64_t segments = number_at(page + header_bytes - 1, 1, false);
    std::int64_t end = page + header_bytes + segments;
    for (std::int64_t i = 0; i < segments; ++i) end += number_at(page + header_bytes + i, 1, false);
    require_size(end);
    page = end;
  }
  if (!is_ended)
    refuse(path_, "the file is cut off or damaged: its Ogg stream stops at byte {} with no last page.", page);
}

}  // namespace raddle::io
