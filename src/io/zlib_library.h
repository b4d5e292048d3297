#pragma once

#include <cstdint>
#include <span>
#include <string_view>

// What npz files need of zlib, which is opened at first use. Both throw FileError if it is not installed.

namespace raddle::io {

/// The checksum of the bytes so far, which starts at 0, continued over `bytes`.
std::uint32_t crc32_of(std::string_view bytes, std::uint32_t so_far = 0);

/// False unless `packed` is a whole deflate stream that fills `unpacked` exactly.
bool inflate_into(std::string_view packed, std::span<char> unpacked);

}  // namespace raddle::io
