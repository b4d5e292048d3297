#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/hash.h"

// Entries are checksummed files in `cache_dir()`. A cache that is missing, damaged, full or read-only only
// costs time.

namespace raddle::runtime {

std::optional<std::string> read_cache_entry(const Digest& key);
void write_cache_entry(const Digest& key, std::string_view payload);

}  // namespace raddle::runtime
