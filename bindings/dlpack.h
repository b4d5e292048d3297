#pragma once

// DLPack's published ABI, and the way between its tensors and ours.

#include <memory>
#include <string>

#include "raddle/error.h"
#include "raddle/memory.h"

namespace raddle::dlpack {

enum DeviceType : std::int32_t {
  host = 1,
  cuda = 2,
  cuda_pinned = 3,
  rocm = 10,
  rocm_pinned = 11,
  cuda_managed = 13
};

struct Place {
  std::int32_t type;
  std::int32_t index;
};

struct ElementType {
  std::uint8_t code;
  std::uint8_t bits;
  std::uint16_t lanes;

  friend bool operator==(ElementType, ElementType) = default;
};

struct Description {
  void* data;
  Place device;
  std::int32_t ndim;
  ElementType dtype;
  std::int64_t* shape;
  std::int64_t* strides;
  std::uint64_t byte_offset;
};

struct LegacyTensor {
  Description tensor = {};
  void* context = nullptr;
  void (*deleter)(LegacyTensor*) = nullptr;
};

struct VersionedTensor {
  std::uint32_t major_version = 1;
  std::uint32_t minor_version = 0;
  void* context = nullptr;
  void (*deleter)(VersionedTensor*) = nullptr;
  std::uint64_t flags = 0;
  Description tensor = {};
};

inline constexpr std::uint64_t read_only_flag = 1;
inline constexpr std::uint64_t copied_flag = 2;

/// The two sides cannot share this memory. Python's BufferError.
struct SharingError : ValueError {
  using ValueError::ValueError;
};

inline ElementType element_type_of(DType dtype) {
  // The codes of the 8-bit floats are from DLPack 1.1.
  enum Code : std::uint8_t {
    signed_integer,
    unsigned_integer,
    floating,
    brain = 4,
    complex,
    boolean,
    e4m3fn = 10,
    e5m2 = 12
  };
  const Code code = dtype == float8_e4m3fn                        ? e4m3fn
                    : dtype == float8_e5m2                        ? e5m2
                    : is_complex(dtype)                           ? complex
                    : dtype == bool_                              ? boolean
                    : dtype == bfloat16                           ? brain
                    : is_floating(dtype)                          ? floating
                    : kind_of(dtype) == DTypeKind::signed_integer ? signed_integer
                                                                  : unsigned_integer;
  return {code, static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

inline DType dtype_of(ElementType type) {
  for (const DTypeInfo& info : dtype_table) {
    if (element_type_of(info.dtype) == type) return info.dtype;
  }
  throw TypeError("from_dlpack: Raddle has no dtype with DLPack's code " + std::to_string(type.code) +
                  " and " + std::to_string(type.bits) + " bits. Convert the array first.");
}

inline Place place_of(Device device) {
  if (device.runtime_name() == "cpu") return {host, 0};
  if (device.runtime_name() == "cuda") return {cuda, device.index()};
  if (device.runtime_name() == "hip") return {rocm, device.index()};
  throw SharingError("DLPack cannot share the memory of " + device.name() + ". Use to_device first.");
}

inline Device device_at(Place place) {
  const auto [type, index] = place;
  if (type == host || type == cuda_pinned || type == rocm_pinned) return Device::cpu();
  if (type == cuda || type == cuda_managed) return Device("cuda:" + std::to_string(index));
  if (type == rocm) return Device("hip:" + std::to_string(index));
  throw SharingError("from_dlpack: no runtime has DLPack's device type " + std::to_string(type) + ".");
}

struct CallDeleter {
  template <typename Managed>
  void operator()(Managed* managed) const {
    managed->deleter(managed);
  }
};

/// What a consumer gets for the exported memory of `x`. Any thread may call its deleter.
template <typename Managed>
std::unique_ptr<Managed, CallDeleter> wrap(const Tensor& x, const ExportedMemory& memory) {
  struct Export {
    Managed managed;
    Shape shape;
    Strides strides;
    std::shared_ptr<void> owner;
  };
  const Place place = place_of(x.device());
  auto* held = new Export{{}, x.shape(), x.strides(), memory.owner};
  Managed& managed = held->managed;
  managed.tensor = {memory.data,          place, x.ndim(), element_type_of(x.dtype()), held->shape.data(),
                    held->strides.data(), 0};
  managed.context = held;
  managed.deleter = [](Managed* self) { delete static_cast<Export*>(self->context); };
  if constexpr (std::is_same_v<Managed, VersionedTensor>)
    managed.flags = memory.read_only ? read_only_flag : 0;
  return {&managed, {}};
}

/// The arguments of `borrow` for a producer's tensor, but for its owner.
struct Borrowing {
  template <typename Managed>
  Borrowing(const Managed& managed, bool is_constant) : options{.constant = is_constant} {
    if constexpr (std::is_same_v<Managed, VersionedTensor>) {
      if (managed.major_version != 1)
        throw SharingError("from_dlpack: reads version 1, not " + std::to_string(managed.major_version) +
                           ".");
      options.read_only = (managed.flags & read_only_flag) != 0;
    }
    const Description& source = managed.tensor;
    if (source.ndim < 0 || source.ndim > max_rank)
      throw ValueError("from_dlpack: a tensor has 0 to 64 axes, not " + std::to_string(source.ndim) + ".");
    dtype = dtype_of(source.dtype);
    device = device_at(source.device);
    shape = Shape(std::span<const std::int64_t>(source.shape, source.ndim));
    if (source.strides != nullptr)
      options.strides = Strides(std::span<const std::int64_t>(source.strides, source.ndim));
    data = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(source.data) + source.byte_offset);
  }

  void* data;
  Shape shape;
  DType dtype;
  Device device = Device::cpu();
  BorrowOptions options;
};

}  // namespace raddle::dlpack
