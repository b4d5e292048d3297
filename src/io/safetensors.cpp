#include "io/safetensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <utility>

#include "core/arithmetic.h"
#include "core/layout.h"

namespace raddle::io {
namespace {

using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr std::uint64_t max_json_bytes = 100'000'000;  // The format's own limit on a header.
constexpr int max_json_depth = 16;

constexpr auto stored_dtypes = std::to_array<std::pair<std::string_view, DType>>({
    {"BOOL", bool_},
    {"I8", int8},
    {"I16", int16},
    {"I32", int32},
    {"I64", int64},
    {"U8", uint8},
    {"U16", uint16},
    {"U32", uint32},
    {"U64", uint64},
    {"F16", float16},
    {"BF16", bfloat16},
    {"F32", float32},
    {"F64", float64},
    {"F8_E4M3", float8_e4m3fn},
    {"F8_E5M2", float8_e5m2},
    {"C64", complex64},
});

/// Checked before parsing, since each level costs the parser far more memory than its one byte.
bool nests_too_deeply(std::string_view json) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    if (json[i] == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (json[i] == '\\') ++i;
    } else if (json[i] == '[' || json[i] == '{') {
      if (++depth > max_json_depth) return true;
    } else if (json[i] == ']' || json[i] == '}') {
      --depth;
    }
  }
  return false;
}

/// The parser skips a byte-order mark.
Json parse_json(const MappedFile& file, std::string_view json, std::string_view role) {
  if (json.size() > max_json_bytes) refuse(file.path(), "the {} is over {} bytes", role, max_json_bytes);
  if (nests_too_deeply(json)) refuse(file.path(), "the {} nests deeper than {}", role, max_json_depth);
  try {
    return Json::parse(json.begin(), json.end());
  } catch (const Json::parse_error& error) {
    if (error.byte > json.size()) refuse(file.path(), "the {} is cut off. Download the file again.", role);
    refuse(file.path(), "the {} is not valid JSON, at byte {}", role, error.byte);
  } catch (const Json::out_of_range&) {
    refuse(file.path(), "the {} has a number that is out of range", role);
  }
}

std::string_view header_of(const MappedFile& file) {
  const std::string_view bytes = file.bytes();
  std::uint64_t length = 0;
  if (bytes.size() < sizeof length) {
    refuse(file.path(), "the file is cut off after {} bytes. Download it again.", bytes.size());
  }
  std::memcpy(&length, bytes.data(), sizeof length);
  // A length may look like the start of another format, so only an impossible one is compared with them.
  if (length > max_json_bytes) {
    refuse_other_formats(file);
    refuse(file.path(), "it is not a safetensors file: its header would have {} bytes", length);
  }
  if (length == 0) refuse(file.path(), "it starts with zeros, as an unfinished download does");
  if (length > bytes.size() - sizeof length) {
    refuse(file.path(), "the file is cut off inside its header. Download it again.");
  }
  return bytes.substr(sizeof length, length);
}

/// `entry[key]`, if it is a list of at most `max_rank` sizes.
std::optional<Shape> sizes_at(const Json& entry, const char* key) {
  const auto list = entry.find(key);
  if (list == entry.end() || !list->is_array() || list->size() > max_rank) return std::nullopt;
  Shape sizes;
  for (const Json& size : *list) {
    if (!size.is_number_unsigned() || !std::in_range<std::int64_t>(size.get<std::uint64_t>())) {
      return std::nullopt;
    }
    sizes.push_back(size.get<std::int64_t>());
  }
  return sizes;
}

/// A header's entry, whose offsets are not yet checked against the file.
struct Entry {
  StoredTensor tensor;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

Entry read_entry(const MappedFile& file, const std::string& name, const Json& entry) {
  const auto fault = [&](std::string_view cause) {
    return FileError(text("load: {}: tensor {} {}", file.path(), quoted_name(name), cause));
  };
  const auto dtype_field = entry.find("dtype");
  if (dtype_field == entry.end() || !dtype_field->is_string()) throw fault("has no dtype");
  const auto& dtype_name = dtype_field->get_ref<const std::string&>();
  const auto known = std::find_if(stored_dtypes.begin(), stored_dtypes.end(),
                                  [&](const auto& stored) { return stored.first == dtype_name; });
  if (known == stored_dtypes.end())
    throw fault(text("has the unsupported dtype {}", quoted_name(dtype_name)));
  const DType dtype = known->second;

  const std::optional<Shape> shape = sizes_at(entry, "shape");
  if (!shape) throw fault(text("needs a shape of at most {} whole numbers", max_rank));
  std::int64_t bytes = 0;
  try {
    bytes = validate_shape("load", *shape) * size_of(dtype);  // Its bound leaves room for this product.
  } catch (const ValueError&) {
    throw fault(text("has the shape {}, which is too large", *shape));
  }

  const Shape offsets = sizes_at(entry, "data_offsets").value_or(Shape{});
  if (offsets.size() != 2 || offsets[0] > offsets[1]) throw fault("needs two data_offsets, in rising order");
  if (offsets[1] - offsets[0] != bytes) {
    throw fault(text("has {} bytes, but {} {} needs {}", offsets[1] - offsets[0], dtype, *shape, bytes));
  }
  return {{name, dtype, *shape, {}}, offsets[0], offsets[1]};
}

/// The format has no gaps and no overlaps, so every byte has exactly one meaning.
void require_exact_cover(const MappedFile& file, const std::vector<Entry>& entries, std::int64_t size) {
  std::int64_t covered = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != covered) {
      refuse(file.path(), "tensor {} {}", quoted_name(entry.tensor.name),
             entry.begin < covered ? "overlaps another" : "follows bytes that belong to no tensor");
    }
    covered = entry.end;
  }
  if (covered > size) {
    refuse(file.path(), "the file is cut off: it has {} of its {} bytes of data. Download it again.", size,
           covered);
  }
  if (covered < size) refuse(file.path(), "{} bytes follow the last tensor", size - covered);
}

/// By name alone: the hub's cache links each file to a place outside its folder, which is the user's choice.
bool stays_in_folder(const std::string& name) {
  const std::filesystem::path path(name);
  return !name.empty() && path.is_relative() && std::find(path.begin(), path.end(), "..") == path.end() &&
         std::none_of(name.begin(), name.end(), [](unsigned char byte) { return byte < ' '; });
}

}  // namespace

std::vector<StoredTensor> read_safetensors(const MappedFile& file) {
  const std::string_view header_text = header_of(file);
  const std::string_view data = file.bytes().substr(sizeof(std::uint64_t) + header_text.size());
  const Json header = parse_json(file, header_text, "header");
  if (!header.is_object()) refuse(file.path(), "the header is not a JSON object");
  require_tensor_count(file, header.size() - header.count("__metadata__"));

  std::vector<Entry> entries;
  for (const auto& [name, entry] : header.get_ref<const Json::object_t&>()) {
    if (name != "__metadata__") entries.push_back(read_entry(file, name, entry));
  }
  std::sort(entries.begin(), entries.end(), [](const Entry& a, const Entry& b) {
    return std::pair(a.begin, a.end) < std::pair(b.begin, b.end);
  });
  require_exact_cover(file, entries, std::ssize(data));

  std::vector<StoredTensor> tensors;
  for (Entry& entry : entries) {
    StoredTensor& tensor = tensors.emplace_back(std::move(entry.tensor));
    tensor.bytes = data.substr(entry.begin, entry.end - entry.begin);
    if (has_bad_bools(tensor)) {
      refuse(file.path(), "tensor {} is bool, but has a byte other than 0 or 1", quoted_name(tensor.name));
    }
  }
  return tensors;
}

std::string safetensors_header(std::span<const NamedTensor* const> tensors,
                               const std::map<std::string, std::string>& metadata) {
  Json header = Json::object();
  if (!metadata.empty()) header["__metadata__"] = metadata;
  std::int64_t offset = 0;
  for (const NamedTensor* named : tensors) {
    const Tensor& x = named->second;
    if (named->first == "__metadata__")
      throw ValueError("save: safetensors keeps the name __metadata__ for itself.");
    const auto known = std::find_if(stored_dtypes.begin(), stored_dtypes.end(),
                                    [&](const auto& stored) { return stored.second == x.dtype(); });
    if (known == stored_dtypes.end())
      fail<TypeError>("save: safetensors has no {}. Cast it, or save as .npz.", x.dtype());
    const std::int64_t start = std::exchange(offset, offset + x.size() * size_of(x.dtype()));
    header[named->first] = {{"dtype", known->first},
                            {"shape", std::vector<std::int64_t>(x.shape().begin(), x.shape().end())},
                            {"data_offsets", {start, offset}}};
  }
  std::string json = header.dump();
  json.resize(round_up(std::ssize(json) + 8, 64) - 8, ' ');
  const std::uint64_t length = json.size();
  if (length > max_json_bytes) fail<ValueError>("save: the header would be over {} bytes.", max_json_bytes);
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + json;
}

std::map<std::string, std::vector<std::string>> read_shard_index(const MappedFile& file) {
  refuse_other_formats(file);
  const Json index = parse_json(file, file.bytes(), "index");
  const auto weight_map = index.find("weight_map");
  if (weight_map == index.end() || !weight_map->is_object()) {
    refuse(file.path(), "it is not a checkpoint's index: it has no \"weight_map\" object");
  }
  std::map<std::string, std::vector<std::string>> shards;
  for (const auto& [name, shard] : weight_map->get_ref<const Json::object_t&>()) {
    if (!shard.is_string() || !stays_in_folder(shard.get_ref<const std::string&>())) {
      refuse(file.path(), "the shard of tensor {} must be a file inside the index's folder",
             quoted_name(name));
    }
    shards[shard.get<std::string>()].push_back(name);
  }
  return shards;
}

}  // namespace raddle::io
