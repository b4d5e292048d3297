// DLPack in both directions: the versioned capsules of 1.x, and the legacy ones.

#include <nanobind/ndarray.h>
#include <nanobind/stl/pair.h>

#include "host_data.h"
#include "raddle/elementwise.h"
#include "raddle/manipulation.h"
#include "raddle/memory.h"
#include "raddle/stream.h"

namespace raddle::python {
namespace {

using DLTensor = nb::dlpack::dltensor;
using DLDevice = std::pair<int, int>;  // The kind, then the index.

// The two envelopes of the published ABI.
struct LegacyTensor {
  static constexpr const char* capsule_name = "dltensor";
  static constexpr const char* used_name = "used_dltensor";

  DLTensor tensor;
  void* context = nullptr;
  void (*deleter)(LegacyTensor*) = nullptr;
};

struct VersionedTensor {
  static constexpr const char* capsule_name = "dltensor_versioned";
  static constexpr const char* used_name = "used_dltensor_versioned";

  std::uint32_t major_version = 1;
  std::uint32_t minor_version = 0;
  void* context = nullptr;
  void (*deleter)(VersionedTensor*) = nullptr;
  std::uint64_t flags = 0;
  DLTensor tensor;
};

constexpr std::uint64_t read_only_flag = 1;
constexpr std::uint64_t copied_flag = 2;

constexpr int host_memory = nb::device::cpu::value;
constexpr int pinned_memory = nb::device::cuda_host::value;
constexpr int cuda_memory = nb::device::cuda::value;
constexpr int managed_memory = nb::device::cuda_managed::value;
constexpr int rocm_memory = nb::device::rocm::value;
constexpr int rocm_pinned_memory = nb::device::rocm_host::value;

// The protocol's special streams. Its number for CUDA's legacy default stream is the driver's own. ROCm's
// default stream is 0, and it has no use for 1 and 2.
constexpr std::intptr_t no_synchronization = -1;
constexpr std::intptr_t legacy_default_stream = 1;
constexpr std::intptr_t per_thread_stream = 2;

nb::dlpack::dtype to_dlpack(DType dtype) {
  using Code = nb::dlpack::dtype_code;
  // From DLPack 1.1.
  constexpr auto e4m3fn_code = static_cast<Code>(10);
  constexpr auto e5m2_code = static_cast<Code>(12);
  const Code code = dtype == float8_e4m3fn                        ? e4m3fn_code
                    : dtype == float8_e5m2                        ? e5m2_code
                    : is_complex(dtype)                           ? Code::Complex
                    : dtype == bool_                              ? Code::Bool
                    : dtype == bfloat16                           ? Code::Bfloat
                    : is_floating(dtype)                          ? Code::Float
                    : kind_of(dtype) == DTypeKind::signed_integer ? Code::Int
                                                                  : Code::UInt;
  return {static_cast<std::uint8_t>(code), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

DType from_dlpack(nb::dlpack::dtype dtype) {
  for (const DTypeInfo& info : dtype_table) {
    if (to_dlpack(info.dtype) == dtype) return info.dtype;
  }
  throw TypeError("from_dlpack: Raddle has no dtype with DLPack's code " + std::to_string(dtype.code) +
                  " and " + std::to_string(dtype.bits) + " bits. Convert the array first.");
}

DLDevice to_dlpack(Device device) {
  if (device.runtime_name() == "cpu") return {host_memory, 0};
  if (device.runtime_name() == "cuda") return {cuda_memory, device.index()};
  if (device.runtime_name() == "hip") return {rocm_memory, device.index()};
  raise(PyExc_BufferError,
        "__dlpack__: DLPack cannot share the memory of " + device.name() + ". Use to_device first.");
}

Device from_dlpack(DLDevice device) {
  const auto [kind, index] = device;
  if (kind == host_memory || kind == pinned_memory || kind == rocm_pinned_memory) return Device::cpu();
  if (kind == cuda_memory || kind == managed_memory) return Device("cuda:" + std::to_string(index));
  if (kind == rocm_memory) return Device("hip:" + std::to_string(index));
  raise(PyExc_BufferError, "from_dlpack: no runtime has DLPack's device type " + std::to_string(kind) + ".");
}

std::intptr_t stream_number(Device device, std::intptr_t handle) {
  return handle == 0 && to_dlpack(device).first == cuda_memory ? legacy_default_stream : handle;
}

bool names_stream(Device device, std::intptr_t number) {
  const int kind = to_dlpack(device).first;
  if (kind == host_memory || number < 0) return number == no_synchronization;
  return kind != rocm_memory || (number != legacy_default_stream && number != per_thread_stream);
}

std::intptr_t current_stream_number(Device device) {
  return stream_number(device, reinterpret_cast<std::intptr_t>(Stream::current(device).native_handle()));
}

/// What a consumer holds. It refers to no Python object, so its deleter needs no GIL.
template <typename Managed>
struct Export {
  Managed managed;
  Shape shape;
  Strides strides;
  std::shared_ptr<void> owner;
};

template <typename Managed>
nb::object make_capsule(const Tensor& x, const ExportedMemory& memory, Managed managed) {
  const DLDevice device = to_dlpack(x.device());
  auto held =
      std::make_unique<Export<Managed>>(Export<Managed>{managed, x.shape(), x.strides(), memory.owner});
  held->managed.tensor = {.data = memory.data,
                          .device = {device.first, device.second},
                          .ndim = x.ndim(),
                          .dtype = to_dlpack(x.dtype()),
                          .shape = held->shape.data(),
                          .strides = held->strides.data()};
  held->managed.context = held.get();
  held->managed.deleter = [](Managed* self) { delete static_cast<Export<Managed>*>(self->context); };
  PyObject* capsule = PyCapsule_New(&held->managed, Managed::capsule_name, [](PyObject* self) {
    // A consumer renames the capsule when it takes over.
    if (PyCapsule_IsValid(self, Managed::capsule_name) == 0) return;
    auto* unused = static_cast<Managed*>(PyCapsule_GetPointer(self, Managed::capsule_name));
    unused->deleter(unused);
  });
  if (capsule == nullptr) throw nb::python_error();
  std::ignore = held.release();
  return nb::steal(capsule);
}

/// Makes the consumer's stream wait for what is on the current one.
void hand_over(Device device, std::intptr_t consumer) {
  if (consumer == no_synchronization || consumer == current_stream_number(device)) return;
  Stream::adopt(device, reinterpret_cast<void*>(consumer)).wait(Stream::current(device).record());
}

nb::object export_dlpack(Tensor x, std::optional<std::intptr_t> stream,
                         std::optional<std::pair<int, int>> version, std::optional<DLDevice> wanted_device,
                         std::optional<bool> make_copy) {
  const Device device = from_dlpack(wanted_device ? *wanted_device : to_dlpack(x.device()));
  const bool on_host = device == Device::cpu();
  const bool versioned = version && version->first >= 1;
  bool copied = make_copy == true || device != x.device();
  if (copied && make_copy == false) {
    raise(PyExc_BufferError, "__dlpack__: moving to " + device.name() + " needs a copy, but copy=False.");
  }
  if (stream && !names_stream(device, *stream)) {
    throw ValueError("__dlpack__: " + std::to_string(*stream) + " is no stream of " + device.name() + ".");
  }

  ExportedMemory memory;
  {
    const ReleasedGil released;
    if (copied) x = device == x.device() ? copy(x) : x.to_device(device);
    memory = export_memory(x);
    // A legacy capsule cannot say that its memory is read-only.
    if (memory.read_only && !versioned && make_copy != false) {
      x = copy(x);
      memory = export_memory(x);
      copied = true;
    }
    if (!on_host) hand_over(device, stream_number(device, stream.value_or(0)));
  }
  if (versioned) {
    VersionedTensor managed;
    managed.flags = (memory.read_only ? read_only_flag : 0) | (copied ? copied_flag : 0);
    return make_capsule(x, memory, managed);
  }
  if (memory.read_only) {
    raise(PyExc_BufferError,
          "__dlpack__: read-only memory needs max_version=(1, 0) or a copy, but copy=False.");
  }
  return make_capsule(x, memory, LegacyTensor{});
}

nb::object request_capsule(nb::handle source) {
  if (!nb::hasattr(source, "__dlpack__")) {
    throw TypeError("from_dlpack: " + class_name(source) +
                    " does not support DLPack. Use asarray to copy it.");
  }
  const Device device = from_dlpack(nb::cast<DLDevice>(source.attr("__dlpack_device__")()));
  const nb::object stream = device == Device::cpu() ? nb::none() : nb::cast(current_stream_number(device));
  try {
    return source.attr("__dlpack__")("stream"_a = stream, "max_version"_a = nb::make_tuple(1, 0));
  } catch (const nb::python_error& error) {
    // Producers from before 1.0 don't know the keyword.
    if (!error.matches(PyExc_TypeError)) throw;
  }
  return source.attr("__dlpack__")("stream"_a = stream);
}

template <typename Managed>
Tensor consume(nb::handle capsule, bool constant) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::capsule_name));
  BorrowOptions options{.constant = constant};
  if constexpr (std::is_same_v<Managed, VersionedTensor>) {
    if (managed->major_version != 1) {
      raise(PyExc_BufferError,
            "from_dlpack: reads version 1, not " + std::to_string(managed->major_version) + ".");
    }
    options.read_only = (managed->flags & read_only_flag) != 0;
  }
  const DLTensor& source = managed->tensor;
  if (source.ndim < 0 || source.ndim > max_rank) {
    throw ValueError("from_dlpack: a tensor has 0 to 64 axes, not " + std::to_string(source.ndim) + ".");
  }
  const DType dtype = from_dlpack(source.dtype);
  const Device device = from_dlpack(DLDevice(source.device.device_type, source.device.device_id));
  const Shape shape(std::span<const std::int64_t>(source.shape, source.ndim));
  if (source.strides != nullptr)
    options.strides = Strides(std::span<const std::int64_t>(source.strides, source.ndim));
  void* data = reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(source.data) + source.byte_offset);

  PyCapsule_SetName(capsule.ptr(), Managed::used_name);
  options.owner = python_owner(managed, [](void* held) {
    auto* finished = static_cast<Managed*>(held);
    if (finished->deleter != nullptr) finished->deleter(finished);
  });
  const ReleasedGil released;
  return borrow(data, shape, dtype, device, options);
}

Tensor import_to(nb::handle source, const std::optional<DeviceLike>& device, std::optional<bool> make_copy,
                 bool constant) {
  // A copy is a snapshot, whatever the caller promises about the source.
  Tensor borrowed = import_dlpack(source, constant && make_copy != true);
  const ReleasedGil released;
  const Device target = device ? resolve(device) : borrowed.device();
  if (target == borrowed.device()) return make_copy == true ? copy(borrowed) : borrowed;
  if (make_copy == false) {
    throw ValueError("from_dlpack: moving from " + borrowed.device().name() + " to " + target.name() +
                     " needs a copy, but copy=False.");
  }
  return borrowed.to_device(target);
}

}  // namespace

Tensor import_dlpack(nb::handle source, bool constant) {
  const nb::object capsule =
      PyCapsule_CheckExact(source.ptr()) ? nb::borrow(source) : request_capsule(source);
  if (PyCapsule_IsValid(capsule.ptr(), VersionedTensor::capsule_name) != 0) {
    return consume<VersionedTensor>(capsule, constant);
  }
  if (PyCapsule_IsValid(capsule.ptr(), LegacyTensor::capsule_name) != 0) {
    return consume<LegacyTensor>(capsule, constant);
  }
  throw ValueError("from_dlpack: this is no DLPack capsule, or it has been used already.");
}

void bind_dlpack(nb::module_& module, TensorClass& tensor) {
  tensor
      .def("__dlpack__", &export_dlpack, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none(), "Evaluates the tensor and shares its memory.")
      .def("__dlpack_device__", [](const Tensor& self) { return to_dlpack(self.device()); });
  module.def(
      "from_dlpack", &import_to, "x"_a, nb::kw_only(), "device"_a = nb::none(), "copy"_a = nb::none(),
      "constant"_a = false,
      "A tensor over another library's array, on its device and with no copy.\n\nEach operation on it is "
      "finished (on a GPU: put on the current stream) before it returns. `constant=True` promises that "
      "the memory will not change, which lets operations wait and fuse.");
}

}  // namespace raddle::python
