#pragma once

#include <cstdint>
#include <string>
#include <vector>

// Each command returns its exit code, and throws what stops it.

namespace raddle::cli {

struct Style {
  bool json = false;
  bool quiet = false;  ///< No progress.
};

int list_devices(Style style);
int doctor(Style style);
/// An empty name is the default device.
int bench(Style style, const std::string& device);
int show_cache(Style style);
int prune_cache(Style style, std::int64_t max_bytes);
int create_bundle(Style style, const std::string& path, const std::vector<std::string>& command,
                  bool appends);
int show_bundle(Style style, const std::string& path);
int merge_bundles(Style style, const std::string& path, const std::vector<std::string>& sources);

}  // namespace raddle::cli
