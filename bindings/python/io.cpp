#include "raddle/io.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>

#include <type_traits>
#include <utility>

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

nb::dict load_tensors(const std::filesystem::path& path, const std::optional<DeviceLike>& device) {
  decltype(GgufFile::tensors) tensors;
  {
    const ReleasedGil released;
    if (is_gguf(path.string())) {
      tensors = load_gguf(path.string(), resolve(device)).tensors;
    } else {
      for (auto& [name, tensor] : load(path.string(), resolve(device)))
        tensors.emplace(name, std::move(tensor));
    }
  }
  nb::dict result;
  for (auto& [name, tensor] : tensors) result[decoded(name)] = nb::cast(std::move(tensor));
  return result;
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
              "dict[str, typing.Any]"),
      "Opens a safetensors file, a sharded checkpoint's index, a folder that holds either, or a GGUF "
      "file.\n\nThe values are `Tensor`s, and for GGUF's packed types `quant.QuantizedTensor`s. On the CPU "
      "they are mapped from disk, so the files must not be changed while they live.");
  module.def("load_gguf_metadata", &load_metadata, "path"_a,
             nb::sig("def load_gguf_metadata(path: str | os.PathLike[str]) -> dict[str, typing.Any]"),
             "A GGUF file's keys, with their numbers, strings and lists.");
}

}  // namespace raddle::python
