#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

// The parts of libsndfile's and libsoxr's ABIs that reading audio needs. Both are opened at first use.

namespace raddle::io {

struct Sndfile {
  struct Handle;
  struct Info {
    std::int64_t frames;
    int rate;
    int channels;
    int format;
    int sections;
    int seekable;
  };
  struct Callbacks {
    std::int64_t (*size)(void* source);
    std::int64_t (*seek)(std::int64_t offset, int whence, void* source);
    std::int64_t (*read)(void* destination, std::int64_t count, void* source);
    std::int64_t (*write)(const void* data, std::int64_t count, void* source);
    std::int64_t (*tell)(void* source);
  };
  static constexpr int read_mode = 0x10;
  static constexpr int unrecognised_format = 1;
  static constexpr int container_mask = 0x0fff0000;
  static constexpr int flac = 0x170000;

  Handle* (*open_virtual)(Callbacks* callbacks, int mode, Info* info, void* source);
  std::int64_t (*read_frames)(Handle* file, float* samples, std::int64_t frames);
  int (*error)(Handle* file);
  const char* (*error_text)(Handle* file);
  int (*close)(Handle* file);
};

/// With no specifications, it takes interleaved float32 and resamples at high quality.
struct Soxr {
  struct Handle;

  Handle* (*create)(double from, double to, unsigned channels, const char** error, const void* io,
                    const void* quality, const void* runtime);
  const char* (*process)(Handle* resampler, const void* input, std::size_t input_frames, std::size_t* taken,
                         void* output, std::size_t output_frames, std::size_t* made);
  void (*destroy)(Handle* resampler);
};

/// Each throws FileError, with the `path` that needed it and what to install, if its library is absent.
const Sndfile& sndfile(const std::string& path);
const Soxr& soxr(const std::string& path);

}  // namespace raddle::io
