#include "io/zlib_library.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "runtime/shared_library.h"

namespace raddle::io {
namespace {

/// zlib's `z_stream`, whose size it checks.
struct Inflation {
  const char* input = nullptr;
  unsigned input_left = 0;
  unsigned long input_total = 0;
  char* output = nullptr;
  unsigned output_left = 0;
  unsigned long output_total = 0;
  std::array<void*, 8> of_zlib = {};
};

struct Zlib {
  unsigned long (*crc32)(unsigned long so_far, const char* bytes, unsigned size);
  int (*start)(Inflation* stream, int window_bits, const char* version, int stream_size);
  int (*inflate)(Inflation* stream, int flush);
  int (*end)(Inflation* stream);
};

/// Its counts have 32 bits.
constexpr std::size_t most_at_once = 1 << 30;

const Zlib& zlib() {
  static const Zlib functions = [] {
    const auto library = runtime::SharedLibrary::open({"libz.so.1", "libz.1.dylib"});
    if (!library)
      throw FileError("npz files need zlib, which was not found. Install it with `apt install zlib1g`.");
    Zlib found = {};
    library->bind(found.crc32, "crc32");
    library->bind(found.start, "inflateInit2_");
    library->bind(found.inflate, "inflate");
    library->bind(found.end, "inflateEnd");
    return found;
  }();
  return functions;
}

}  // namespace

std::uint32_t crc32_of(std::string_view bytes, std::uint32_t so_far) {
  for (std::size_t at = 0; at < bytes.size(); at += most_at_once)
    so_far = zlib().crc32(so_far, bytes.data() + at, std::min(bytes.size() - at, most_at_once));
  return so_far;
}

bool inflate_into(std::string_view packed, std::span<char> unpacked) {
  constexpr int with_no_header = -15;
  constexpr int going_on = 0;
  constexpr int at_end = 1;
  Inflation stream{.input = packed.data(), .output = unpacked.data()};
  if (zlib().start(&stream, with_no_header, "1.2", sizeof stream) != going_on)
    throw MemoryError("load: zlib has no memory to start with.");
  int status = going_on;
  while (status == going_on) {
    stream.input_left = std::min<std::size_t>(packed.size() - stream.input_total, most_at_once);
    stream.output_left = std::min<std::size_t>(unpacked.size() - stream.output_total, most_at_once);
    status = zlib().inflate(&stream, 0);
  }
  zlib().end(&stream);
  return status == at_end && stream.output_total == unpacked.size();
}

}  // namespace raddle::io
