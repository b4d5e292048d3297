#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "arguments.h"
#include "host_data.h"
#include "raddle/kernel_source.h"

namespace raddle::python {
namespace {

using kernel::SourceOptions;

struct SourceObject {
  kernel::Source source;
  std::string name;
  std::vector<std::string> scalars;
};

std::string key_of(const std::string& owner, nb::handle key) {
  if (!nb::isinstance<nb::str>(key))
    throw TypeError(owner + ": names are strings, not " + class_name(key) + ".");
  return nb::cast<std::string>(key);
}

void construct(SourceObject* self, const std::string& name, std::vector<std::string> inputs,
               std::vector<std::string> outputs, const std::optional<nb::dict>& scalars, std::string cuda,
               std::string hip, std::string glsl, const std::optional<nb::bytes>& spirv, std::string wgsl,
               std::string msl, const std::optional<std::map<std::string, std::string>>& headers) {
  SourceOptions options{.inputs = std::move(inputs),
                        .outputs = std::move(outputs),
                        .cuda = {std::move(cuda)},
                        .hip = {std::move(hip)},
                        .glsl = {std::move(glsl)},
                        .wgsl = {std::move(wgsl)},
                        .msl = {std::move(msl)}};
  std::vector<std::string> scalar_names;
  for (const auto [key, dtype] : scalars.value_or(nb::dict())) {
    if (!nb::isinstance<DType>(dtype))
      throw TypeError(name + ": a scalar has a dtype, not " + class_name(dtype) + ".");
    options.scalars.push_back({scalar_names.emplace_back(key_of(name, key)), nb::cast<DType>(dtype)});
  }
  const std::map<std::string, kernel::SourceText*> languages = {{"cuda", &options.cuda},
                                                                {"hip", &options.hip},
                                                                {"glsl", &options.glsl},
                                                                {"wgsl", &options.wgsl},
                                                                {"msl", &options.msl}};
  for (const auto& [language, header] : headers.value_or(std::map<std::string, std::string>())) {
    if (!languages.contains(language))
      throw ValueError(std::string(name)
                           .append(": a header is for cuda, hip, glsl, wgsl or msl, not '")
                           .append(language)
                           .append("'."));
    languages.at(language)->header = header;
  }
  if (spirv) {
    if (spirv->size() % 4 != 0) throw ValueError(name + ": SPIR-V is made of whole words of 4 bytes.");
    options.spirv.resize(spirv->size() / 4);
    if (spirv->size() > 0) std::memcpy(options.spirv.data(), spirv->c_str(), spirv->size());
  }
  const nb::object frame = nb::module_::import_("sys").attr("_getframe")(0);
  const auto file = nb::cast<nb::bytes>(
      nb::module_::import_("os").attr("fsencode")(frame.attr("f_code").attr("co_filename")));
  const kernel::Where where{file.c_str(), nb::cast<int>(frame.attr("f_lineno"))};
  new (self) SourceObject{kernel::Source(name, std::move(options), where), name, std::move(scalar_names)};
}

std::vector<Scalar> scalars_of(const SourceObject& self, const nb::dict& given) {
  std::vector<Scalar> scalars;
  for (const std::string& name : self.scalars) {
    const std::optional<Scalar> value =
        given.contains(name.c_str()) ? scalar_from_python(given[name.c_str()]) : std::nullopt;
    if (!value)
      throw TypeError(
          std::string(self.name).append(": needs a number for the scalar ").append(name).append("."));
    scalars.push_back(*value);
  }
  if (given.size() > scalars.size())
    throw TypeError(self.name + ": was given a scalar that it does not declare.");
  return scalars;
}

kernel::Parameter parameter_of(const std::string& owner, nb::handle key, nb::handle value) {
  const std::string name = key_of(owner, key);
  if (nb::isinstance<DType>(value)) return {name, nb::cast<DType>(value)};
  const std::optional<Scalar> number = scalar_from_python(value);
  if (number && number->kind() == DTypeKind::boolean) return {name, number->as<bool>()};
  if (number && number->kind() == DTypeKind::signed_integer) return {name, number->as<std::int64_t>()};
  throw TypeError(owner + ": the parameter " + name + " must be a 32-bit integer, a bool or a dtype.");
}

std::vector<Tensor> call(const SourceObject& self, const nb::args& arguments,
                         const std::vector<std::pair<Shape, DType>>& outputs, std::int64_t workgroups,
                         int threads, const std::optional<nb::dict>& scalars,
                         const std::optional<nb::dict>& parameters, bool zeroed, std::int64_t shared_bytes,
                         const std::optional<DeviceLike>& device) {
  const std::vector<Tensor> inputs = tensors_from_python(self.name, arguments);
  kernel::LaunchOptions options{.workgroups = workgroups,
                                .threads = threads,
                                .scalars = scalars_of(self, scalars.value_or(nb::dict())),
                                .zeroed = zeroed,
                                .shared_bytes = shared_bytes};
  for (const auto [key, value] : parameters.value_or(nb::dict()))
    options.parameters.push_back(parameter_of(self.name, key, value));
  std::vector<kernel::OutputType> types;
  types.reserve(outputs.size());
  for (const auto& [shape, dtype] : outputs) types.push_back({shape, dtype});
  const ReleasedGil released;
  if (device) options.device = resolve(device);
  return self.source(inputs, types, options);
}

}  // namespace

void bind_kernel(nb::module_& module) {
  nb::class_<SourceObject>(
      module, "Source",
      "Hand-written source as an operation.\n\nEach language's argument is the body of the "
      "entry point, and `headers` has what comes before it. `spirv` is a whole module.")
      .def("__init__", &construct, "name"_a, nb::kw_only(), "inputs"_a, "outputs"_a, "scalars"_a = nb::none(),
           "cuda"_a = "", "hip"_a = "", "glsl"_a = "", "spirv"_a = nb::none(), "wgsl"_a = "", "msl"_a = "",
           "headers"_a = nb::none())
      .def("__call__", &call, "inputs"_a, "outputs"_a, "workgroups"_a, "threads"_a, "scalars"_a = nb::none(),
           "parameters"_a = nb::none(), "zeroed"_a = false, "shared_bytes"_a = 0, "device"_a = nb::none(),
           nb::sig("def __call__(self, *inputs: raddle._core.Tensor, outputs: "
                   "collections.abc.Sequence[tuple[int | "
                   "collections.abc.Sequence[int], raddle._core.DType]], workgroups: int, threads: int, "
                   "scalars: dict | None = None, parameters: dict | None = None, zeroed: bool = False, "
                   "shared_bytes: int = 0, device: str | raddle._core.Device | None = None) -> "
                   "list[raddle._core.Tensor]"),
           "Queues a launch, and gives a tensor for each (shape, dtype) in `outputs`.")
      .def(
          "runs_on",
          [](const SourceObject& self, const DeviceLike& device) {
            return self.source.runs_on(resolve(device));
          },
          "device"_a, without_gil, "Whether it has source for the device.");
}

}  // namespace raddle::python
