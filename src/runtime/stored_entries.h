#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/function_ref.h"
#include "core/hash.h"

// What is costly to work out, and so is kept: in a loaded bundle, and on disk. The process also remembers
// each entry that it uses, for a bundle of its own.

namespace raddle::runtime {

/// The values are part of the bundle format.
enum class EntryKind : std::uint8_t { binary = 0, tuning_result = 1, probe = 2 };

struct Toolchain {
  /// All that decides whether an entry is valid on a machine, in words.
  std::string target;
  /// What else the entry depends on. The disk keeps those of different compilers apart. A bundle's serve
  /// whatever compiler there is, or none.
  std::string compiler = {};
  int needed_driver = 0;  ///< The oldest release of the driver that takes what this compiler makes.
  int driver = 0;
};

struct StoredEntry {
  EntryKind kind = EntryKind::binary;
  std::string release;
  std::string target;
  int needed_driver = 0;
  Digest key;  ///< Of the kind, the target, and the subject.
  std::string payload;
};
using SharedEntry = std::shared_ptr<const StoredEntry>;

/// The place of one entry.
class EntrySlot {
 public:
  EntrySlot(EntryKind kind, Toolchain toolchain, std::string_view subject);

  /// Differs for each compiler.
  const Digest& disk_key() const { return disk_key_; }
  std::optional<std::string> find_bundled() const;
  /// In a bundle, or else on disk.
  std::optional<std::string> find() const;
  void keep(const std::string& payload) const;

 private:
  void note_use(const std::string& payload) const;

  EntryKind kind_;
  Toolchain toolchain_;
  Digest key_;
  Digest disk_key_;
};

/// The stored binary for `source`, or else the one from `compile`. `name` is for people.
std::string cached_binary(const Toolchain& toolchain, std::string_view name, std::string_view source,
                          FunctionRef<std::string()> compile);

/// Whether a loaded bundle has binaries that this machine can run.
bool has_bundled_binaries(const Toolchain& toolchain);

/// Acts on `RADDLE_BUNDLE` and `RADDLE_SAVE_BUNDLE`, once. Throws FileError if the bundle does not open.
void read_bundle_variables();

/// While one lives, the entries that this thread touches go to it, and do not yet count as used. A kernel
/// that loses its trials is of no use to a bundle.
class EntryCollector {
 public:
  EntryCollector();
  EntryCollector(const EntryCollector&) = delete;
  EntryCollector& operator=(const EntryCollector&) = delete;
  ~EntryCollector();

  std::vector<SharedEntry> entries;

 private:
  EntryCollector* outer_;
};

void note_used(const SharedEntry& entry);
std::vector<SharedEntry> used_entries();
/// They must be of this release.
void add_bundled(const std::vector<SharedEntry>& entries);

}  // namespace raddle::runtime
