#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/function_ref.h"
#include "core/hash.h"

// Entries are checksummed files in `cache_dir()`. A cache that is missing, damaged, full or read-only only
// costs time.

namespace raddle::runtime {

std::optional<std::string> read_cache_entry(const Digest& key);
void write_cache_entry(const Digest& key, std::string_view payload);

/// The binary for `source`, from disk or else from `compile`. `toolchain` names all else that the binary
/// depends on: the compiler, its version, the target and the options.
std::string cached_binary(std::string_view toolchain, std::string_view source,
                          FunctionRef<std::string()> compile);

}  // namespace raddle::runtime
