#include <functional>

#include "../dlpack.h"
#include "boundary.h"

using namespace raddle;
using namespace raddle::c;

static_assert(RADDLE_COMPLEX128 == static_cast<int>(complex128) &&
              RADDLE_COMPLEX128 + 1 == dtype_table.size());

namespace {

/// Calls `release` only if the tensor was made, so that a failure leaves the memory with the caller.
Tensor borrow_owned(void* data, const Shape& shape, DType dtype, Device device, BorrowOptions options,
                    std::function<void()> release) {
  struct Owner {
    std::function<void()> release;
    ~Owner() {
      if (release) release();
    }
  };
  const auto owner = std::make_shared<Owner>();
  options.owner = owner;
  Tensor x = borrow(data, shape, dtype, device, options);
  owner->release = std::move(release);
  return x;
}

Tensor take_over(dlpack::VersionedTensor& managed, bool is_constant) {
  const dlpack::Borrowing source(managed, is_constant);
  return borrow_owned(source.data, source.shape, source.dtype, source.device, source.options, [&managed] {
    if (managed.deleter != nullptr) managed.deleter(&managed);
  });
}

Entries entries_of(const std::string& path, Device device) {
  const auto listed = [](const auto& tensors) { return Entries(tensors.begin(), tensors.end()); };
  return is_gguf(path) ? listed(load_gguf(path, device).tensors) : listed(load(path, device));
}

const Entries::value_type& entry_of(const raddle_file* file, std::int64_t index) {
  return in(file)[checked(index, in(file).size(), "an entry")];
}

template <typename Wanted>
Wanted entry_as(const raddle_file* file, std::int64_t index) {
  const auto& [name, value] = entry_of(file, index);
  if (const Wanted* found = std::get_if<Wanted>(&value)) return *found;
  throw TypeError(name + (std::holds_alternative<Tensor>(value) ? " is not quantised." : " is quantised."));
}

}  // namespace

void raddle_tensor_free(raddle_tensor* x) { delete x; }

raddle_status raddle_tensor_share(const raddle_tensor* x, raddle_tensor** out) {
  return give(__func__, out, [&] { return in(x); });
}

raddle_status raddle_tensor_dtype(const raddle_tensor* x, raddle_dtype* dtype) {
  return guard(__func__, [&] { at(dtype) = static_cast<raddle_dtype>(in(x).dtype()); });
}

raddle_status raddle_tensor_device(const raddle_tensor* x, const char** device) {
  return guard(__func__, [&] { at(device) = in(x).device().name().c_str(); });
}

raddle_status raddle_tensor_layout(const raddle_tensor* x, int32_t* ndim, const int64_t** shape,
                                   const int64_t** strides) {
  return guard(__func__, [&] {
    at(ndim) = in(x).ndim();
    if (shape != nullptr) *shape = in(x).shape().data();
    if (strides != nullptr) *strides = in(x).strides().data();
  });
}

raddle_status raddle_from_host(const void* data, const int64_t* shape, int32_t ndim, raddle_dtype dtype,
                               const char* device, raddle_tensor** out) {
  return give(__func__, out,
              [&] { return asarray(data, shape_from(shape, ndim), dtype_from(dtype), device_from(device)); });
}

raddle_status raddle_to_host(const raddle_tensor* x, raddle_dtype dtype, void* destination, int64_t bytes) {
  return guard(__func__, [&] {
    const std::int64_t needed = in(x).size() * size_of(dtype_from(dtype));
    if (bytes < needed || (needed > 0 && destination == nullptr))
      throw ValueError("the destination needs " + std::to_string(needed) + " bytes.");
    in(x).copy_to_host(destination, dtype_from(dtype));
  });
}

raddle_status raddle_to_device(const raddle_tensor* x, const char* device, raddle_tensor** out) {
  return give(__func__, out, [&] { return in(x).to_device(device_from(device)); });
}

raddle_status raddle_borrow(void* data, const int64_t* shape, const int64_t* strides, int32_t ndim,
                            raddle_dtype dtype, const char* device, int32_t flags, raddle_release release,
                            void* context, raddle_tensor** out) {
  return give(__func__, out, [&] {
    return borrow_owned(data, shape_from(shape, ndim), dtype_from(dtype), device_from(device),
                        {strides != nullptr ? std::optional(shape_from(strides, ndim)) : std::nullopt,
                         (flags & RADDLE_BORROW_CONSTANT) != 0, (flags & RADDLE_BORROW_READ_ONLY) != 0},
                        [=] {
                          if (release != nullptr) release(context);
                        });
  });
}

raddle_status raddle_export_memory(const raddle_tensor* x, void** data, int32_t* is_read_only) {
  return guard(__func__, [&] {
    const ExportedMemory memory = export_memory(in(x));
    at(data) = memory.data;
    at(is_read_only) = memory.read_only ? 1 : 0;
  });
}

raddle_status raddle_eval_into(const raddle_tensor* value, const raddle_tensor* destination) {
  return guard(__func__, [&] { eval_into(in(value), in(destination)); });
}

raddle_status raddle_to_dlpack(const raddle_tensor* x, struct DLManagedTensorVersioned** out) {
  return guard(__func__, [&] {
    at(out) = nullptr;
    *out = reinterpret_cast<DLManagedTensorVersioned*>(
        dlpack::wrap<dlpack::VersionedTensor>(in(x), export_memory(in(x))).release());
  });
}

raddle_status raddle_from_dlpack(struct DLManagedTensorVersioned* source, int32_t is_constant,
                                 raddle_tensor** out) {
  return give(__func__, out, [&] {
    return take_over(at(reinterpret_cast<dlpack::VersionedTensor*>(source)), is_constant != 0);
  });
}

raddle_status raddle_file_open(const char* path, const char* device, raddle_file** out) {
  return give(__func__, out, [&] { return entries_of(text_from(path), device_from(device)); });
}

void raddle_file_free(raddle_file* file) { delete file; }

raddle_status raddle_file_count(const raddle_file* file, int64_t* count) {
  return guard(__func__, [&] { at(count) = std::ssize(in(file)); });
}

raddle_status raddle_file_entry(const raddle_file* file, int64_t index, const char** name,
                                int32_t* is_quantized) {
  return guard(__func__, [&] {
    const auto& [key, value] = entry_of(file, index);
    at(name) = key.c_str();
    at(is_quantized) = std::holds_alternative<Tensor>(value) ? 0 : 1;
  });
}

raddle_status raddle_file_tensor(const raddle_file* file, int64_t index, raddle_tensor** out) {
  return give(__func__, out, [&] { return entry_as<Tensor>(file, index); });
}

raddle_status raddle_file_quantized(const raddle_file* file, int64_t index, raddle_quantized** out) {
  return give(__func__, out, [&] { return entry_as<quant::QuantizedTensor>(file, index); });
}
