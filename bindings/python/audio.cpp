#include "raddle/audio.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>

#include <utility>

#include "bindings.h"
#include "choices.h"

namespace raddle::python {
namespace {

using audio::FrontEnd;
using Size = std::optional<std::int64_t>;

constexpr Choices<audio::Window, 5> windows = {"the window",
                                               {"hann", "hamming", "blackman", "bartlett", "rectangular"}};
constexpr Choices<PadMode, 4> pad_modes = {"pad_mode", {"constant", "reflect", "edge", "circular"}};
constexpr Choices<audio::MelScale, 2> mel_scales = {"mel_scale", {"slaney", "htk"}};
constexpr Choices<audio::Logarithm, 3> logarithms = {"logarithm", {"natural", "log10", "decibels"}};

/// Every field of a front end, by name.
nb::dict fields_of(nb::handle front_end) {
  nb::dict fields;
  const nb::object property = nb::module_::import_("builtins").attr("property");
  for (const nb::handle name : front_end.type().attr("__dict__")) {
    if (nb::isinstance(front_end.type().attr(name), property)) fields[name] = front_end.attr(name);
  }
  return fields;
}

void bind_front_end(nb::module_& module) {
  const FrontEnd usual;
  nb::class_<FrontEnd>(module, "FrontEnd",
                       "How samples become a model's features. It never changes: see `replace`.")
      .def(
          "__init__",
          [](FrontEnd* self, std::int64_t sample_rate, std::int64_t n_fft, std::int64_t hop_length,
             Size win_length, const std::string& window, bool center, const std::string& pad_mode,
             bool drop_last_frame, double power, std::int64_t n_mels, double f_min,
             std::optional<double> f_max, const std::string& mel_scale, bool normalize_filters,
             const std::string& logarithm, double floor, std::optional<double> dynamic_range, double offset,
             double scale) {
            new (self) FrontEnd{sample_rate,
                                n_fft,
                                hop_length,
                                win_length,
                                windows.parse("FrontEnd", window),
                                center,
                                pad_modes.parse("FrontEnd", pad_mode),
                                drop_last_frame,
                                power,
                                n_mels,
                                f_min,
                                f_max,
                                mel_scales.parse("FrontEnd", mel_scale),
                                normalize_filters,
                                logarithms.parse("FrontEnd", logarithm),
                                floor,
                                dynamic_range,
                                offset,
                                scale};
          },
          nb::kw_only(), "sample_rate"_a = usual.sample_rate, "n_fft"_a = usual.n_fft,
          "hop_length"_a = usual.hop_length, "win_length"_a = nb::none(),
          "window"_a = windows.name_of(usual.window), "center"_a = usual.center,
          "pad_mode"_a = pad_modes.name_of(usual.pad_mode), "drop_last_frame"_a = usual.drop_last_frame,
          "power"_a = usual.power, "n_mels"_a = usual.n_mels, "f_min"_a = usual.f_min, "f_max"_a = nb::none(),
          "mel_scale"_a = mel_scales.name_of(usual.mel_scale),
          "normalize_filters"_a = usual.normalize_filters,
          "logarithm"_a = logarithms.name_of(usual.logarithm), "floor"_a = usual.floor,
          "dynamic_range"_a = nb::none(), "offset"_a = usual.offset, "scale"_a = usual.scale,
          "`mel_scale` is 'slaney' or 'htk', and `logarithm` 'natural', 'log10' or 'decibels'.\n\nA feature "
          "is "
          "`(logarithm(maximum(energy, floor)) + offset) * scale`, where the logarithm is first raised to "
          "within "
          "`dynamic_range` of the signal's largest.")
      .def_static("whisper", &FrontEnd::whisper, "n_mels"_a = 80, "The front end of OpenAI's Whisper models.")
      .def(
          "replace",
          [](nb::handle_t<FrontEnd> self, const nb::kwargs& changes) {
            nb::dict fields = fields_of(self);
            fields.update(changes);
            return nb::cast<FrontEnd>(self.type()(**fields));
          },
          nb::sig("def replace(self, **changes: object) -> FrontEnd"),
          "A copy with the given fields changed.")
      .def("frames", &FrontEnd::frames, "samples"_a, "The frames of a signal of this length.")
      .def("settled_frames", &FrontEnd::settled_frames, "samples"_a,
           "Those of `frames` that further samples would not change.")
      .def("first_sample", &FrontEnd::first_sample, "frame"_a,
           "The first sample that this frame, and those after it, can depend on.")
      .def("__repr__",
           [](nb::handle_t<FrontEnd> self) { return nb::str("FrontEnd(**{!r})").format(fields_of(self)); })
      .def_ro("sample_rate", &FrontEnd::sample_rate)
      .def_ro("n_fft", &FrontEnd::n_fft)
      .def_ro("hop_length", &FrontEnd::hop_length)
      .def_ro("win_length", &FrontEnd::win_length)
      .def_prop_ro("window", [](const FrontEnd& self) { return windows.name_of(self.window); })
      .def_ro("center", &FrontEnd::center)
      .def_prop_ro("pad_mode", [](const FrontEnd& self) { return pad_modes.name_of(self.pad_mode); })
      .def_ro("drop_last_frame", &FrontEnd::drop_last_frame)
      .def_ro("power", &FrontEnd::power)
      .def_ro("n_mels", &FrontEnd::n_mels)
      .def_ro("f_min", &FrontEnd::f_min)
      .def_ro("f_max", &FrontEnd::f_max)
      .def_prop_ro("mel_scale", [](const FrontEnd& self) { return mel_scales.name_of(self.mel_scale); })
      .def_ro("normalize_filters", &FrontEnd::normalize_filters)
      .def_prop_ro("logarithm", [](const FrontEnd& self) { return logarithms.name_of(self.logarithm); })
      .def_ro("floor", &FrontEnd::floor)
      .def_ro("dynamic_range", &FrontEnd::dynamic_range)
      .def_ro("offset", &FrontEnd::offset)
      .def_ro("scale", &FrontEnd::scale);
}

void bind_features(nb::module_& module, const char* name, decltype(audio::log_mel)* features,
                   const char* description) {
  module.def(
      name,
      [=](const Tensor& x, const std::optional<FrontEnd>& front_end, std::int64_t first_frame,
          Size frame_count, std::int64_t first_sample) {
        return features(x, front_end.value_or(FrontEnd::whisper()), {first_frame, frame_count, first_sample});
      },
      "x"_a, "front_end"_a = nb::none(), nb::kw_only(), "first_frame"_a = 0, "frame_count"_a = nb::none(),
      "first_sample"_a = 0, without_gil, description);
}

void bind_short_time(nb::module_& module) {
  module.def(
      "stft",
      [](const Tensor& x, std::int64_t n_fft, Size hop_length, const OptionalTensor& window, bool center,
         const std::string& pad_mode, bool normalized) {
        return audio::stft(
            x, n_fft,
            {hop_length, window.value_or(Tensor()), center, pad_modes.parse("stft", pad_mode), normalized});
      },
      "x"_a, "n_fft"_a, "hop_length"_a = nb::none(), nb::kw_only(), "window"_a = nb::none(),
      "center"_a = true, "pad_mode"_a = "reflect", "normalized"_a = false, without_gil,
      "The complex `[..., n_fft // 2 + 1, frames]` of a real `[..., samples]`, as in PyTorch.\n\nBy default "
      "the hop "
      "is `n_fft // 4`, and the window is ones. A shorter window is centred in the frame.");
  module.def(
      "istft",
      [](const Tensor& spectrum, std::int64_t n_fft, Size hop_length, const OptionalTensor& window,
         bool center, bool normalized, Size length) {
        return audio::istft(spectrum, n_fft,
                            {.hop_length = hop_length,
                             .window = window.value_or(Tensor()),
                             .center = center,
                             .normalized = normalized},
                            length);
      },
      "spectrum"_a, "n_fft"_a, "hop_length"_a = nb::none(), nb::kw_only(), "window"_a = nb::none(),
      "center"_a = true, "normalized"_a = false, "length"_a = nb::none(), without_gil,
      "The signal whose `stft` is nearest to `spectrum`. Samples that no window reaches are 0.");
}

}  // namespace

void bind_audio(nb::module_& module) {
  bind_front_end(module);
  bind_short_time(module);
  module.def(
      "load",
      [](const std::filesystem::path& path, Size rate, bool mono, const std::optional<DeviceLike>& device) {
        const audio::Recording recording =
            audio::load(path.string(), {.rate = rate, .mono = mono, .device = resolve(device)});
        return std::pair(recording.samples, recording.rate);
      },
      "path"_a, "rate"_a = nb::none(), nb::kw_only(), "mono"_a = true, "device"_a = nb::none(), without_gil,
      "Reads WAV, FLAC, Ogg or another format of libsndfile, and gives `(samples, rate)`.\n\nThe float32 "
      "samples are "
      "the channels' mean, or without `mono`, `[channels, samples]`. With a `rate` they are resampled to "
      "it.");
  module.def(
      "window",
      [](const std::string& kind, std::int64_t length, bool periodic, std::optional<DType> dtype,
         const std::optional<DeviceLike>& device) {
        return audio::window(windows.parse("window", kind), length,
                             {periodic, dtype.value_or(float32), resolve(device)});
      },
      "kind"_a, "length"_a, nb::kw_only(), "periodic"_a = true, dtype_argument() = nb::none(),
      "device"_a = nb::none(), without_gil,
      "A 'hann', 'hamming', 'blackman', 'bartlett' or 'rectangular' window.");
  module.def("pad_or_trim", &audio::pad_or_trim, "x"_a, "length"_a, without_gil,
             "Cuts the last axis short, or adds zeros at its end.");
  module.def(
      "mel_filters",
      [](const std::optional<FrontEnd>& front_end, std::optional<DType> dtype,
         const std::optional<DeviceLike>& device) {
        return audio::mel_filters(front_end.value_or(FrontEnd::whisper()), dtype.value_or(float32),
                                  resolve(device));
      },
      "front_end"_a = nb::none(), nb::kw_only(), dtype_argument() = nb::none(), "device"_a = nb::none(),
      without_gil, "Triangular filters, `[n_mels, n_fft // 2 + 1]`. By default Whisper's.");
  bind_features(module, "power_spectrum", audio::power_spectrum,
                "Each bin's magnitude to the front end's `power`, `[..., bins, frames]`. The arguments are "
                "as for `log_mel`.");
  bind_features(module, "log_mel", audio::log_mel,
                "The features `[..., n_mels, frames]` of `[..., samples]`, by default Whisper's.\n\nOf a "
                "stream, it gives "
                "`frame_count` frames from `first_frame` on, and `x` holds the samples from `first_sample` "
                "on. The dynamic "
                "range counts from the largest value among those frames.");
}

}  // namespace raddle::python
