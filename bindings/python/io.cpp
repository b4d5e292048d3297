#include "raddle/io.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>

#include <type_traits>
#include <utility>

#include "arguments.h"
#include "bindings.h"
#include "raddle/gguf.h"

namespace raddle::python {
namespace {

/// A file's names and a vocabulary's tokens need not be valid UTF-8.
nb::object decoded(const std::string& bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape");
  if (text == nullptr) throw nb::python_error();
  return nb::steal(text);
}

nb::object metadata_value(const GgufValue& given) {
  return std::visit(
      []<typename T>(const T& value) -> nb::object {
        if constexpr (std::is_same_v<T, std::string>) {
          return decoded(value);
        } else if constexpr (std::is_same_v<T, std::vector<GgufValue>>) {
          nb::list list;
          for (const GgufValue& entry : value) list.append(metadata_value(entry));
          return list;
        } else {
          return nb::cast(value);
        }
      },
      given.value);
}

nb::object load_tensors(const std::filesystem::path& path, const std::optional<DeviceLike>& device) {
  decltype(GgufFile::tensors) tensors;
  std::optional<Tensor> lone;
  {
    const ReleasedGil released;
    if (is_npy(path.string())) {
      lone = load_npy(path.string(), resolve(device));
    } else if (is_gguf(path.string())) {
      tensors = load_gguf(path.string(), resolve(device)).tensors;
    } else {
      for (auto& [name, tensor] : load(path.string(), resolve(device)))
        tensors.emplace(name, std::move(tensor));
    }
  }
  if (lone) return nb::cast(std::move(*lone));
  nb::dict result;
  for (auto& [name, tensor] : tensors) result[decoded(name)] = nb::cast(std::move(tensor));
  return result;
}

void save_tensors(const std::filesystem::path& path, nb::handle value,
                  const std::optional<std::map<std::string, std::string>>& metadata) {
  const auto tensor_of = [](nb::handle given) {
    return tensors_from_python("save", nb::borrow<nb::args>(nb::make_tuple(given)))[0];
  };
  if (!nb::hasattr(value, "items")) {
    if (metadata && !metadata->empty()) throw ValueError("save: an npy file has no metadata.");
    const Tensor lone = tensor_of(value);
    const ReleasedGil released;
    return save_npy(path.string(), lone);
  }
  std::map<std::string, Tensor> tensors;
  for (const nb::handle item : value.attr("items")()) {
    const nb::object name = item[0];
    if (!nb::isinstance<nb::str>(name))
      throw TypeError("save: names are strings, not " + class_name(name) + ".");
    const auto bytes = nb::cast<nb::bytes>(name.attr("encode")("utf-8", "surrogatepass"));
    tensors.emplace(std::string(bytes.c_str(), bytes.size()), tensor_of(item[1]));
  }
  const ReleasedGil released;
  save(path.string(), tensors, {metadata.value_or(std::map<std::string, std::string>())});
}

nb::dict load_metadata(const std::filesystem::path& path) {
  GgufMetadata metadata;
  {
    const ReleasedGil released;
    metadata = load_gguf_metadata(path.string());
  }
  nb::dict result;
  for (const auto& [key, value] : metadata) result[decoded(key)] = metadata_value(value);
  return result;
}

}  // namespace

void bind_io(nb::module_& module) {
  module.def(
      "load", &load_tensors, "path"_a, "device"_a = nb::none(),
      nb::sig("def load(path: str | os.PathLike[str], device: str | Device | None = None) -> "
              "typing.Any"),
      "Gives the tensor of an npy file, or a dict of those in a safetensors, npz or GGUF file, a sharded "
      "checkpoint's index or a checkpoint's folder.\n\nGGUF's packed types become `quant.QuantizedTensor`s. "
      "On the CPU "
      "tensors are mapped from disk, so the files must not be changed in place while they live; `save` is "
      "safe.");
  module.def(
      "save", &save_tensors, "path"_a, "value"_a, nb::kw_only(), "metadata"_a = nb::none(),
      nb::sig(
          "def save(path: str | os.PathLike[str], value: Tensor | collections.abc.Mapping[str, Tensor], *, "
          "metadata: collections.abc.Mapping[str, str] | None = None) -> None"),
      "Writes a tensor as .npy, or a dict of them as .safetensors or .npz.\n\nThe file is replaced whole or "
      "not at "
      "all. Only safetensors has a place for `metadata`.");
  module.def("load_gguf_metadata", &load_metadata, "path"_a,
             nb::sig("def load_gguf_metadata(path: str | os.PathLike[str]) -> dict[str, typing.Any]"),
             "A GGUF file's keys, with their numbers, strings and lists.");
}

}  // namespace raddle::python
