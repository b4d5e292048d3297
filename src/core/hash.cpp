#include "core/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/format.h"

namespace raddle {

Digest digest_of(const void* data, std::size_t size) {
  const XXH128_hash_t hash = XXH3_128bits(data, size);
  return {hash.low64, hash.high64};
}

std::string to_hex(const Digest& digest) { return text("{:016x}{:016x}", digest.high, digest.low); }

}  // namespace raddle
