#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "raddle/export.h"

// A bundle is one file with the binaries and tuning results that a workload used. It holds machine code, so
// load only one that you would trust as a program.

namespace raddle {

/// What a bundle has from one release for one target.
struct BundlePart {
  std::string release;
  std::string target;  ///< An instruction set, a driver or a card.
  std::int64_t binaries = 0;
  std::int64_t tuning_results = 0;
  std::int64_t bytes = 0;
};

struct BundleInfo {
  int format_version = 0;
  std::vector<BundlePart> parts;
};

/// Submits the queued work, and writes all that this process has used so far. The file is replaced whole or
/// not at all. With `RADDLE_SAVE_BUNDLE=FILE`, a process adds to that file as it exits.
RADDLE_API BundleInfo save_bundle(const std::string& path);

/// Lets its entries answer before the disk cache, the compilers and autotune. Those for another device or
/// release are passed over. Where a compiler is not installed, call it before the first use of any device,
/// or set `RADDLE_BUNDLE`. Throws FileError, and changes nothing, if the file is damaged.
RADDLE_API BundleInfo load_bundle(const std::string& path);

/// Checks the file and describes it, and uses none of it.
RADDLE_API BundleInfo inspect_bundle(const std::string& path);

/// Writes every entry of `sources` to `path`, which may be one of them.
RADDLE_API BundleInfo merge_bundles(std::span<const std::string> sources, const std::string& path);

}  // namespace raddle
