#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace raddle {

/// 128 bits: wide enough to stand for what was hashed.
struct Digest {
  std::uint64_t low = 0;
  std::uint64_t high = 0;

  friend bool operator==(const Digest&, const Digest&) = default;
};

struct DigestHash {
  std::size_t operator()(const Digest& digest) const noexcept { return digest.low; }
};

Digest digest_of(const void* data, std::size_t size);
inline Digest digest_of(std::string_view bytes) { return digest_of(bytes.data(), bytes.size()); }
std::string to_hex(const Digest& digest);

}  // namespace raddle
