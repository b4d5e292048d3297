#pragma once

#include <unordered_map>

#include "fusion/group.h"

namespace raddle::fusion {

/// Cuts a stream's kernels into slices that take about a given time. It expects of a kernel what it last
/// measured, and gives one that it has never seen a slice of its own.
class Pacer {
 public:
  Pacer(runtime::Backend& backend, runtime::CommandStream& stream) : backend_(backend), stream_(stream) {}

  /// False if the slice is too full for the group, and has to be drained first. It stays the upcoming one.
  bool has_room(const Group& group);
  /// Around the upcoming group's launch.
  void start();
  void stop();
  /// Ends the slice, if it has run or after waiting for it. Returns whether it has.
  bool drain(bool waits);

  double limit = 0;  ///< In seconds; 0 for none.

 private:
  struct Kernel {
    Digest key;
    double work = 0;
    std::unique_ptr<runtime::Marker> start;
    std::unique_ptr<runtime::Marker> stop;
  };

  double upcoming_seconds() const;

  runtime::Backend& backend_;
  runtime::CommandStream& stream_;
  std::vector<std::uint64_t> key_words_;
  std::unordered_map<Digest, double, DigestHash> seconds_per_work_;
  Kernel upcoming_;
  std::vector<Kernel> slice_;
  double slice_seconds_ = 0;
};

}  // namespace raddle::fusion
