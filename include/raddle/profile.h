#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "raddle/device.h"
#include "raddle/shape.h"

namespace raddle {

/// The launches of one kernel at one shape. Sizes and times are totals.
struct ProfileRow {
  std::string operations;  ///< Those that are fused in it.
  std::string variant;
  std::string device;
  Shape shape;  ///< Of its iteration space.
  DType dtype = float32;
  std::int64_t calls = 0;
  double seconds = 0;  ///< On the device.
  double bytes = 0;    ///< Each element that is read or written counts once.
  double flops = 0;    ///< Of its matrix products; 0 for other kernels.
  /// Its rates as parts of `measured_bandwidth` and `measured_flops`. Data in the caches can exceed 1.
  double bandwidth_share = 0;
  double flops_share = 0;
};

/// Times every kernel that the process launches, from its construction until `stop`.
class RADDLE_API Profile {
 public:
  /// Submits the work that is queued already, which does not count.
  Profile();
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  ~Profile();

  /// Runs the queued work, waits, and gives the rows, the slowest first. Later calls give the same.
  std::vector<ProfileRow> stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// The rows as a table.
RADDLE_API std::string to_string(std::span<const ProfileRow> rows);

/// The bytes that a large copy reads and writes in a second. The first call for a device measures it.
RADDLE_API double measured_bandwidth(Device device = {});
/// The same for the multiplications and additions of a large matrix product.
RADDLE_API double measured_flops(DType dtype, Device device = {});

}  // namespace raddle
