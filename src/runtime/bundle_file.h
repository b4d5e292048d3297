#pragma once

#include "raddle/bundle.h"
#include "runtime/stored_entries.h"

// The format of a bundle, which docs/shipping.md specifies. `operation` names the errors, which are
// FileError.

namespace raddle::runtime {

inline constexpr int bundle_format_version = 1;

std::vector<SharedEntry> read_bundle(std::string_view operation, const std::string& path);
/// Of entries that have the same place, the last stays.
BundleInfo write_bundle(std::string_view operation, const std::string& path,
                        std::vector<SharedEntry> entries);
BundleInfo describe(const std::vector<SharedEntry>& entries);

}  // namespace raddle::runtime
