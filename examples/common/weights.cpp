#include "weights.h"

#include <raddle/raddle.h>

#include <utility>

namespace examples {
namespace {

/// The largest weight decides, since some checkpoints keep their norms wider.
rd::DType default_dtype(const std::map<std::string, rd::Tensor>& stored, rd::Device device) {
  rd::DType dtype = rd::float32;
  if (device == rd::Device::cpu()) return dtype;
  std::int64_t largest = 0;
  for (const auto& [name, tensor] : stored) {
    if (rd::is_floating(tensor.dtype()) && tensor.size() > largest) {
      largest = tensor.size();
      dtype = tensor.dtype();
    }
  }
  return rd::size_of(dtype) == 2 ? dtype : rd::float32;
}

}  // namespace

rd::Tensor Share::of(const rd::Tensor& weight) const { return rd::split(weight, {first, stop}, axis)[1]; }

Weights::Weights(const std::string& folder, rd::Device device, std::optional<rd::DType> dtype)
    : Weights(folder, "config.json", rd::load(folder, rd::Device::cpu()), device, dtype) {}

Weights::Weights(std::string path, std::string configuration, std::map<std::string, rd::Tensor> stored,
                 rd::Device device, std::optional<rd::DType> dtype)
    : path_(std::move(path)),
      configuration_(std::move(configuration)),
      stored_(std::move(stored)),
      device_(device),
      dtype_(dtype.value_or(default_dtype(stored_, device))) {}

rd::Tensor Weights::take(const std::string& name, const rd::Shape& shape, std::optional<Share> share) {
  const auto entry = stored_.extract(name);
  if (entry.empty()) fail(path_, ": the checkpoint lacks ", name, ", which ", configuration_, " calls for");
  require_shape(name, entry.mapped().shape(), shape);
  const rd::Tensor stored = share ? rd::contiguous(share->of(entry.mapped())) : entry.mapped();
  if (!rd::is_floating(stored.dtype())) {
    fail(path_, ": ", name, " is ", rd::name_of(stored.dtype()), ", and quantised weights are not supported");
  }
  // The narrower form crosses to the device.
  const bool narrows = rd::size_of(dtype_) < rd::size_of(stored.dtype());
  rd::Tensor weight =
      narrows ? rd::astype(stored, dtype_).to_device(device_) : rd::astype(stored.to_device(device_), dtype_);
  rd::eval(weight);
  bytes_taken_ += weight.size() * rd::size_of(dtype_);
  return weight;
}

void Weights::require_shape(const std::string& name, const rd::Shape& shape,
                            const rd::Shape& expected) const {
  if (shape == expected) return;
  fail(path_, ": ", name, " has the shape ", rd::to_string(shape), ", but ", configuration_, " calls for ",
       rd::to_string(expected));
}

void Weights::require_none_under(const std::string& prefix) const {
  const auto next = stored_.lower_bound(prefix);
  if (next != stored_.end() && next->first.starts_with(prefix)) {
    fail(path_, ": the checkpoint has ", next->first, ", which ", configuration_, " does not call for");
  }
}

}  // namespace examples
