#pragma once

#include <cstddef>

#include "metal_stand_in/objects.h"
#include "metal_stand_in/shader.h"

namespace metal_stand_in {

inline constexpr UInteger max_threadgroup_bytes = 32 << 10;

struct Device final : Object {
  UInteger allocated_bytes = 0;
};

/// Its GPU address is not its address in the process, and guard bytes surround it.
class Buffer final : public Object {
 public:
  Buffer(std::shared_ptr<Device> device, UInteger length);
  ~Buffer() override;

  std::byte* contents() const;
  UInteger length() const { return length_; }
  std::uint64_t gpu_address() const { return gpu_address_; }
  void check_guards() const;

 private:
  std::shared_ptr<Device> device_;
  UInteger length_;
  std::uint64_t gpu_address_;
  std::byte* block_;
};

struct PipelineState final : Object {
  std::shared_ptr<Shader> shader;
  UInteger max_threads = 0;
};

}  // namespace metal_stand_in
