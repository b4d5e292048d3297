#include "bindings.h"

namespace raddle::python {
namespace {

using OptionalTensor = std::optional<Tensor>;
using CacheObject = Guarded<nn::KeyValueCache>;

Tensor gelu(const Tensor& x, const std::string& approximate) {
  if (approximate != "none" && approximate != "tanh") {
    throw ValueError("gelu: approximate is 'none' or 'tanh', not '" + approximate + "'.");
  }
  return nn::gelu(x, {approximate == "tanh" ? nn::GeluApproximation::tanh : nn::GeluApproximation::none});
}

void bind_layers(nb::module_& module) {
  module.def("relu", &nn::relu, "x"_a, without_gil, "`maximum(x, 0)`.");
  module.def("sigmoid", &nn::sigmoid, "x"_a, without_gil, "`1 / (1 + exp(-x))`.");
  module.def("silu", &nn::silu, "x"_a, without_gil, "`x * sigmoid(x)`.");
  module.def("gelu", &gelu, "x"_a, "approximate"_a = "none", without_gil,
             "`x` times the normal distribution function of `x`, or with 'tanh' the usual approximation.");
  module.def("softmax", &nn::softmax, "x"_a, "axis"_a = -1, without_gil,
             "`exp(x)`, scaled to sum to 1 along `axis`. A row that is all minus infinity gives NaN.");
  module.def("log_softmax", &nn::log_softmax, "x"_a, "axis"_a = -1, without_gil,
             "The logarithm of `softmax`, without its underflow.");
  module.def(
      "layer_norm",
      [](const Tensor& x, const OptionalTensor& weight, const OptionalTensor& bias, double eps) {
        return nn::layer_norm(x, weight.value_or(Tensor()), bias.value_or(Tensor()), eps);
      },
      "x"_a, "weight"_a = nb::none(), "bias"_a = nb::none(), "eps"_a = 1e-5, without_gil,
      "Brings each row of the last axis to mean 0 and variance 1, then applies `weight` and `bias`.");
  module.def(
      "rms_norm",
      [](const Tensor& x, const OptionalTensor& weight, double eps) {
        return nn::rms_norm(x, weight.value_or(Tensor()), eps);
      },
      "x"_a, "weight"_a = nb::none(), "eps"_a = 1e-6, without_gil,
      "Scales each row of the last axis to unit root-mean-square, then by `weight`.");
  module.def(
      "linear",
      [](const Tensor& x, const Tensor& weight, const OptionalTensor& bias) {
        return nn::linear(x, weight, bias.value_or(Tensor()));
      },
      "x"_a, "weight"_a, "bias"_a = nb::none(), without_gil,
      "`x @ weight.T + bias`, with `weight` as `[outputs, inputs]`.");
  module.def("embedding", &nn::embedding, "indices"_a, "weight"_a, without_gil,
             "The rows of `weight` at `indices`. A negative or too large index raises IndexError when the "
             "result is read.");
}

void bind_rope(nb::module_& module) {
  using Scaling = nn::Llama3Scaling;
  const Scaling defaults;
  nb::class_<Scaling>(
      module, "Llama3Scaling",
      "Llama 3's stretch of the slow rotations, with the names of a checkpoint's `rope_scaling`.")
      .def(
          "__init__",
          [](Scaling* self, double factor, double low, double high, std::int64_t positions) {
            new (self) Scaling{factor, low, high, positions};
          },
          nb::kw_only(), "factor"_a = defaults.factor, "low_freq_factor"_a = defaults.low_freq_factor,
          "high_freq_factor"_a = defaults.high_freq_factor,
          "original_max_position_embeddings"_a = defaults.original_max_position_embeddings)
      .def_ro("factor", &Scaling::factor)
      .def_ro("low_freq_factor", &Scaling::low_freq_factor)
      .def_ro("high_freq_factor", &Scaling::high_freq_factor)
      .def_ro("original_max_position_embeddings", &Scaling::original_max_position_embeddings);
  module.def(
      "rope",
      [](const Tensor& x, std::int64_t offset, double base, bool interleaved,
         std::optional<Scaling> scaling) {
        return nn::rope(x, {.offset = offset, .base = base, .interleaved = interleaved, .scaling = scaling});
      },
      "x"_a, nb::kw_only(), "offset"_a = 0, "base"_a = 10000.0, "interleaved"_a = false,
      "scaling"_a = nb::none(), without_gil,
      "Rotary position embedding on `[..., length, size]`, whose first row is at position `offset`.\n\nIt "
      "rotates element `i` with `i + size / 2`, or with its neighbour if `interleaved`.");
}

void bind_attention(nb::module_& module) {
  module.def(
      "attention",
      [](const Tensor& q, const Tensor& k, const Tensor& v, const OptionalTensor& mask, bool causal,
         std::optional<double> scale) {
        return nn::attention(q, k, v, {.mask = mask.value_or(Tensor()), .causal = causal, .scale = scale});
      },
      "q"_a, "k"_a, "v"_a, nb::kw_only(), "mask"_a = nb::none(), "causal"_a = false, "scale"_a = nb::none(),
      without_gil,
      "`softmax(q @ k.mT * scale) @ v` on `[batch, heads, length, size]`.\n\n`k` and `v` may have fewer "
      "heads. "
      "A true `mask` entry keeps, and a float mask is added to the scores. `causal` aligns the last query "
      "with "
      "the last key. A row with every key masked is 0.");

  nb::class_<CacheObject>(module, "KeyValueCache",
                          "Keys and values for decoding, allocated once and written in place.")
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
          "keys", [](const CacheObject& self) { return self.read().keys(); }, "A view of the keys so far.")
      .def(
          "values", [](const CacheObject& self) { return self.read().values(); },
          "A view of the values so far.")
      .def_prop_ro("length", [](const CacheObject& self) { return self.read().length(); })
      .def_prop_ro("capacity", [](const CacheObject& self) { return self.read().capacity(); });
}

}  // namespace

void bind_nn(nb::module_& module) {
  bind_layers(module);
  bind_rope(module);
  bind_attention(module);
}

}  // namespace raddle::python
