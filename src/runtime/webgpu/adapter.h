#pragma once

#include <string>
#include <vector>

#include "runtime/webgpu/api.h"

namespace raddle::runtime::webgpu {

/// Raddle needs none of these, and uses each that a device has.
inline constexpr std::array useful_features = {Feature::float16, Feature::subgroups, Feature::timestamps};

/// What can be known of a GPU without making a device on it.
struct Adapter {
  explicit Adapter(Owned<AdapterHandle> given);

  /// Those of `useful_features` that it has.
  std::vector<Feature> features() const;
  /// With all of its features and its full limits, or with `baseline` only what WebGPU promises.
  Owned<DeviceHandle> request_device(bool baseline) const;

  Owned<AdapterHandle> handle;
  std::string description;
  std::string driver;
  AdapterType type = {};
  /// WebGPU does not tell, so this is typical of the adapter's type.
  int compute_units = 0;
  /// No shader gets smaller subgroups than this, unless all of them do.
  int least_subgroup_size = 0;
  bool stores_components = false;  ///< See `WgslTarget`.
};

/// The fastest kind first.
std::vector<Adapter> list_adapters();

}  // namespace raddle::runtime::webgpu
