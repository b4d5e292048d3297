#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "raddle/device.h"
#include "tune/signature.h"

namespace raddle::tune {

/// How the variants of many problems compared on one device. As text:
///
///     device NVIDIA H200, 132 compute units, sm_90a
///
///     [a kind]
///     1 4096 4096: the fastest variant | another +8% | a third failed
class Table {
 public:
  struct Timing {
    std::string variant;
    std::optional<int> percent_slower;  ///< Than the fastest. Empty if it was wrong or did not build.
  };
  struct Entry {
    std::vector<std::int64_t> sizes;
    std::vector<Timing> timings;  ///< The fastest first.

    /// Null unless the variant was tried.
    const Timing* timing_of(std::string_view variant) const;
  };

  explicit Table(const DeviceInfo& info) : device_(name_of(info)) {}
  /// Lines that start with # are comments. Throws ValueError for one that it cannot read.
  explicit Table(std::string_view lines);

  /// The texts of those that the library carries.
  static std::span<const std::string_view> shipped();
  /// The one among them that was made on such a device, or null.
  static const Table* shipped_for(const DeviceInfo& info);

  /// The position of the best candidate, by the nearest entry that compared the first with another. Empty if
  /// no such entry has every size within a factor of 4. The entry `left_out` is not asked.
  std::optional<std::size_t> choose(const Signature& signature, std::span<const std::string> candidates,
                                    const Entry* left_out = nullptr) const;

  /// Null unless an entry has just these sizes.
  const Entry* find(const Signature& signature) const;
  /// `seconds` has a time for each candidate, which is infinite for one that failed.
  void add(const Signature& signature, std::span<const std::string> candidates,
           std::span<const double> seconds);

  const std::string& device() const { return device_; }
  std::string to_text() const;

 private:
  static std::string name_of(const DeviceInfo& info);

  std::string device_;
  std::map<std::string, std::vector<Entry>> kinds_;
};

}  // namespace raddle::tune
