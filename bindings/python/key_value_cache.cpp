#include "raddle/key_value_cache.h"

#include "bindings.h"

namespace raddle::python {
namespace {

using CacheObject = Guarded<nn::KeyValueCache>;

}  // namespace

void bind_key_value_cache(nb::module_& module) {
  nb::class_<CacheObject>(module, "KeyValueCache",
                          "Keys and values for decoding, allocated once and written in place.",
                          nb::is_weak_referenceable())
      .def(
          "__init__",
          [](CacheObject* self, const Shape& shape, std::optional<DType> dtype,
             const std::optional<DeviceLike>& device) {
            new (self) CacheObject(nn::KeyValueCache(shape, dtype.value_or(float32), resolve(device)));
          },
          "shape"_a, dtype_argument() = nb::none(), "device"_a = nb::none(), without_gil,
          "`shape` is `[batch, heads, capacity, size]`.")
      .def(
          "append",
          [](CacheObject& self, const Tensor& keys, const Tensor& values) {
            self.update([&](nn::KeyValueCache& cache) { cache.append(keys, values); });
          },
          "keys"_a, "values"_a,
          "Adds `[batch, heads, length, size]` at the end.\n\nRaises ValueError, and changes nothing, if the "
          "cache is full or a tensor from `keys()` or `values()` is still held.")
      .def(
          "truncate",
          [](CacheObject& self, std::int64_t length) {
            self.update([length](nn::KeyValueCache& cache) { cache.truncate(length); });
          },
          "length"_a, "Keeps the first `length` positions.")
      .def(
          "slide",
          [](CacheObject& self, std::int64_t count, std::int64_t keep) {
            self.update([=](nn::KeyValueCache& cache) { cache.slide(count, keep); });
          },
          "count"_a, "keep"_a = 0,
          "Drops `count` positions after the first `keep`, and moves the later ones down. Keys stay as they "
          "were rotated.")
      .def(
          "compact",
          [](CacheObject& self, const Tensor& indices, std::int64_t keep) {
            self.update([&](nn::KeyValueCache& cache) { cache.compact(indices, keep); });
          },
          "indices"_a, "keep"_a = 0,
          "Keeps the first `keep` positions, and after them those at `indices`: `[count]`, or `[batch, "
          "heads, count]` where either may be 1.")
      .def(
          "keys", [](const CacheObject& self) { return self.read().keys(); }, "A view of the keys so far.")
      .def(
          "values", [](const CacheObject& self) { return self.read().values(); },
          "A view of the values so far.")
      .def(
          "next_positions",
          [](const CacheObject& self, std::int64_t count) { return self.read().next_positions(count); },
          "count"_a, "int32 `[count]`: the positions that the next `append` fills.")
      .def_prop_ro("length", [](const CacheObject& self) { return self.read().length(); })
      .def_prop_ro("capacity", [](const CacheObject& self) { return self.read().capacity(); });
}

}  // namespace raddle::python
