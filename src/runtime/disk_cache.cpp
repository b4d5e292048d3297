#include "runtime/disk_cache.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

#include "core/fail.h"
#include "raddle/cache.h"
#include "raddle/settings.h"

namespace raddle::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t max_cache_bytes = std::uintmax_t{1} << 30;
constexpr std::uintmax_t max_entry_bytes = std::uintmax_t{64} << 20;
constexpr int writes_between_prunings = 256;
constexpr std::string_view extension = ".raddle";

struct Header {
  std::array<char, 8> magic_and_version = {'R', 'A', 'D', 'D', 'L', 'E', '0', '1'};
  Digest key;
  Digest checksum;

  friend bool operator==(const Header&, const Header&) = default;
};

/// Entries are code, so only a folder that no other user can write to is used.
std::optional<fs::path> private_folder(bool create) {
  const std::string root = cache_dir();
  if (root.empty()) return std::nullopt;
  fs::path folder = fs::path(root) / "v1";
  if (create) {
    std::error_code ignored;
    fs::create_directories(root, ignored);
    mkdir(folder.c_str(), S_IRWXU);
  }
  struct stat status {};
  if (stat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return std::nullopt;
  if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) return std::nullopt;
  return folder;
}

struct Entry {
  fs::file_time_type used;
  std::uintmax_t bytes;
  fs::path path;
};

std::vector<Entry> entries_in(const fs::path& folder) {
  std::vector<Entry> entries;
  std::error_code error;
  for (fs::directory_iterator at(folder, error); !error && at != fs::directory_iterator();
       at.increment(error)) {
    std::error_code gone;
    const std::uintmax_t bytes = at->file_size(gone);
    if (gone || at->path().extension() != extension) continue;
    entries.push_back({at->last_write_time(gone), bytes, at->path()});
  }
  return entries;
}

/// If there are more than `limit` bytes, removes the entries that were used longest ago, down to `goal`.
void prune(const fs::path& folder, std::uintmax_t limit, std::uintmax_t goal) {
  std::vector<Entry> entries = entries_in(folder);
  std::uintmax_t total = 0;
  for (const Entry& entry : entries) total += entry.bytes;
  if (total <= limit && limit > 0) return;
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) { return a.used < b.used; });
  for (const Entry& entry : entries) {
    if (total <= goal && goal > 0) break;
    std::error_code error;
    fs::remove(entry.path, error);
    total -= entry.bytes;
  }
}

}  // namespace

std::optional<std::string> read_cache_entry(const Digest& key) {
  const std::optional<fs::path> folder = private_folder(false);
  if (!folder) return std::nullopt;
  const fs::path path = *folder / text("{}{}", to_hex(key), extension);
  std::error_code error;
  const std::uintmax_t size = fs::file_size(path, error);
  if (error || size < sizeof(Header) || size > max_entry_bytes) return std::nullopt;

  Header header;
  std::string payload(size - sizeof header, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(reinterpret_cast<char*>(&header), sizeof header).read(payload.data(), std::ssize(payload));
  if (!file || header != Header{.key = key, .checksum = digest_of(payload)}) return std::nullopt;
  fs::last_write_time(path, fs::file_time_type::clock::now(), error);
  return payload;
}

void write_cache_entry(const Digest& key, std::string_view payload) {
  static std::atomic<int> writes = 0;
  const std::optional<fs::path> folder = private_folder(true);
  if (!folder) return;
  const int serial = writes++;
  if (serial % writes_between_prunings == 0) prune(*folder, max_cache_bytes, max_cache_bytes / 4 * 3);

  // A rename publishes the entry whole, so readers never see part of one.
  const fs::path draft = *folder / text("{}-{}-{}{}", to_hex(key), getpid(), serial, extension);
  const Header header{.key = key, .checksum = digest_of(payload)};
  std::ofstream file(draft, std::ios::binary);
  file.write(reinterpret_cast<const char*>(&header), sizeof header)
      .write(payload.data(), std::ssize(payload));
  file.close();
  std::error_code error;
  if (file) fs::rename(draft, *folder / text("{}{}", to_hex(key), extension), error);
  if (!file || error) fs::remove(draft, error);
}

}  // namespace raddle::runtime

namespace raddle {

CacheInfo cache_info() {
  CacheInfo info{.limit_bytes = runtime::max_cache_bytes};
  const auto folder = runtime::private_folder(true);
  if (folder) {
    for (const runtime::Entry& entry : runtime::entries_in(*folder)) {
      ++info.entries;
      info.bytes += static_cast<std::int64_t>(entry.bytes);
    }
  }
  std::error_code ignored;
  if (cache_dir().empty()) {
    info.problem = "no folder is set.";
  } else if (!folder && std::filesystem::is_directory(cache_dir() + "/v1", ignored)) {
    info.problem = text("{}/v1 is another user's, or others can write to it.", cache_dir());
  } else if (!folder || access(folder->c_str(), W_OK) != 0) {
    info.problem = text("{} cannot be written.", cache_dir());
  }
  return info;
}

CacheInfo prune_cache(std::int64_t max_bytes) {
  if (max_bytes < 0) fail<ValueError>("prune_cache: {} is not a number of bytes.", max_bytes);
  if (const auto folder = runtime::private_folder(false)) runtime::prune(*folder, max_bytes, max_bytes);
  return cache_info();
}

}  // namespace raddle
