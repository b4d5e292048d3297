#include "raddle/fft.h"

#include "bindings.h"
#include "choices.h"

namespace raddle::python {
namespace {

constexpr Choices<fft::Norm, 3> norms = {"norm", {"backward", "ortho", "forward"}};

using NormName = std::optional<std::string>;

void bind_one_axis(nb::module_& module, const char* name, decltype(fft::fft)* transform,
                   const char* description) {
  module.def(
      name,
      [=](const Tensor& x, std::optional<std::int64_t> n, int axis, const NormName& norm) {
        return transform(x, {.n = n, .axis = axis, .norm = norms.parse(name, norm.value_or("backward"))});
      },
      "x"_a, "n"_a = nb::none(), "axis"_a = -1, "norm"_a.none() = "backward", without_gil, description);
}

void bind_many_axes(nb::module_& module, const char* name, decltype(fft::fftn)* transform,
                    const char* description) {
  module.def(
      name,
      [=](const Tensor& x, const std::optional<Shape>& s, const std::optional<Shape>& axes,
          const NormName& norm) {
        return transform(
            x, {.s = s, .axes = to_axes(axes), .norm = norms.parse(name, norm.value_or("backward"))});
      },
      "x"_a, "s"_a = nb::none(), "axes"_a = nb::none(), "norm"_a.none() = "backward", without_gil,
      description);
}

void bind_frequencies(nb::module_& module, const char* name, decltype(fft::fftfreq)* list,
                      const char* description) {
  module.def(
      name,
      [=](std::int64_t n, double d, std::optional<DType> dtype, const std::optional<DeviceLike>& device) {
        return list(n, d, dtype.value_or(float32), resolve(device));
      },
      "n"_a, "d"_a = 1.0, nb::kw_only(), dtype_argument() = nb::none(), "device"_a = nb::none(), without_gil,
      description);
}

void bind_shift(nb::module_& module, const char* name, decltype(fft::fftshift)* shift,
                const char* description) {
  module.def(
      name, [=](const Tensor& x, const std::optional<Shape>& axes) { return shift(x, to_axes(axes)); }, "x"_a,
      "axes"_a = nb::none(), without_gil, description);
}

}  // namespace

void bind_fft(nb::module_& module) {
  bind_one_axis(
      module, "fft", fft::fft,
      "The discrete Fourier transform along `axis`.\n\nThe input is cut short or padded with zeros to `n`. "
      "`norm` names the direction that is divided by `n`, 'backward' or 'forward'; 'ortho' divides both by "
      "its square root.");
  bind_one_axis(module, "ifft", fft::ifft, "The inverse of `fft`.");
  bind_one_axis(module, "rfft", fft::rfft, "The first `n // 2 + 1` bins of a real signal.");
  bind_one_axis(module, "irfft", fft::irfft,
                "The real signal of length `n`, by default `2 * (bins - 1)`, that has these bins.");
  bind_one_axis(module, "hfft", fft::hfft,
                "The real spectrum of a Hermitian signal, given its first half. `n` is as for `irfft`.");
  bind_one_axis(module, "ihfft", fft::ihfft, "The inverse of `hfft`.");

  bind_many_axes(
      module, "fftn", fft::fftn,
      "`fft` along each of `axes`, with the lengths `s`, where -1 keeps the input's.\n\nBy default it takes "
      "all axes, or as many of the last as `s` has.");
  bind_many_axes(module, "ifftn", fft::ifftn, "The inverse of `fftn`.");
  bind_many_axes(module, "rfftn", fft::rfftn, "`fftn` of a real signal, with the last of `axes` halved.");
  bind_many_axes(module, "irfftn", fft::irfftn,
                 "The inverse of `rfftn`. `s` is the result's shape along `axes`.");
  bind_many_axes(module, "fft2", fft::fft2, "`fftn`, by default over the last two axes.");
  bind_many_axes(module, "ifft2", fft::ifft2, "`ifftn`, by default over the last two axes.");
  bind_many_axes(module, "rfft2", fft::rfft2, "`rfftn`, by default over the last two axes.");
  bind_many_axes(module, "irfft2", fft::irfft2, "`irfftn`, by default over the last two axes.");

  bind_frequencies(module, "fftfreq", fft::fftfreq,
                   "The frequency of each bin of `fft`, for `n` samples that are `d` apart.");
  bind_frequencies(module, "rfftfreq", fft::rfftfreq,
                   "The frequency of each bin of `rfft`, for `n` samples that are `d` apart.");
  bind_shift(module, "fftshift", fft::fftshift,
             "Moves frequency 0 to the middle of each of `axes`, by default all.");
  bind_shift(module, "ifftshift", fft::ifftshift, "The inverse of `fftshift`.");
}

}  // namespace raddle::python
