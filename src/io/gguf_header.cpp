#include "io/gguf_header.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <set>
#include <utility>

#include "core/arithmetic.h"
#include "core/layout.h"
#include "kernels/quant/packed_layout.h"

namespace raddle::io {
namespace {

using quant::Format;

static_assert(std::endian::native == std::endian::little, "GGUF files are read as little-endian");

constexpr std::uint64_t max_entries = 1 << 20;  ///< Tensors, or keys.
/// In all arrays together. A value takes far more memory than its one byte in the file.
constexpr std::uint64_t max_values = 1 << 23;
constexpr std::uint64_t max_string_bytes = 1 << 28;
constexpr int max_depth = 8;
constexpr std::uint32_t max_axes = 4;

enum class ValueType : std::uint8_t {
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  f32,
  boolean,
  string,
  array,
  u64,
  i64,
  f64
};

struct TensorType {
  std::uint32_t number;
  std::string_view name;
  std::optional<DType> dtype = {};  ///< None if it cannot be read.
  std::optional<Format> format = {};
};

// clang-format off
constexpr auto tensor_types = std::to_array<TensorType>({
    {0, "F32", float32}, {1, "F16", float16}, {28, "F64", float64}, {30, "BF16", bfloat16},
    {24, "I8", int8}, {25, "I16", int16}, {26, "I32", int32}, {27, "I64", int64},
    {2, "Q4_0", uint8, Format::q4_0}, {6, "Q5_0", uint8, Format::q5_0}, {8, "Q8_0", uint8, Format::q8_0},
    {12, "Q4_K", uint8, Format::q4_k}, {14, "Q6_K", uint8, Format::q6_k},
    {3, "Q4_1"}, {7, "Q5_1"}, {9, "Q8_1"}, {10, "Q2_K"}, {11, "Q3_K"}, {13, "Q5_K"}, {15, "Q8_K"},
    {16, "IQ2_XXS"}, {17, "IQ2_XS"}, {18, "IQ3_XXS"}, {19, "IQ1_S"}, {20, "IQ4_NL"}, {21, "IQ3_S"},
    {22, "IQ2_S"}, {23, "IQ4_XS"}, {29, "IQ1_M"}, {34, "TQ1_0"}, {35, "TQ2_0"}, {39, "MXFP4"}, {40, "NVFP4"},
});
// clang-format on

class HeaderReader {
 public:
  explicit HeaderReader(const MappedFile& file) : file_(file), rest_(file.bytes()) {}

  GgufHeader read(bool with_tensors) {
    read_signature();
    // The least that a tensor's and a key's entries take.
    const std::uint64_t tensors = count("tensors", max_entries, 24);
    const std::uint64_t keys = count("metadata keys", max_entries, 13);
    GgufHeader header;
    for (std::uint64_t i = 0; i < keys; ++i) {
      key_ = string();
      const ValueType type = value_type();
      if (!header.metadata.emplace(key_, value(type, 0)).second)
        refuse(file_.path(), "the key {} appears twice", quoted_name(key_));
    }
    if (with_tensors) header.tensors = read_tensors(tensors, alignment_in(header.metadata));
    return header;
  }

 private:
  /// A tensor whose place is not yet known.
  struct Entry {
    GgufTensor tensor;
    std::uint64_t offset;
    std::uint64_t bytes;
  };

  std::string_view take(std::uint64_t bytes) {
    if (bytes > rest_.size())
      refuse(file_.path(), "the file is cut off inside its header. Download it again.");
    const std::string_view taken = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return taken;
  }

  template <typename T>
  T number() {
    T result;
    std::memcpy(&result, take(sizeof result).data(), sizeof result);
    return result;
  }

  std::uint64_t count(std::string_view things, std::uint64_t limit, std::uint64_t least_bytes) {
    const auto claimed = number<std::uint64_t>();
    if (claimed > limit)
      refuse(file_.path(), "it claims {} {}, over the limit of {}", claimed, things, limit);
    if (claimed * least_bytes > rest_.size())
      refuse(file_.path(), "the file is cut off before the {} {} that it claims. Download it again.", claimed,
             things);
    return claimed;
  }

  std::string_view string() { return take(count("bytes in a string", max_string_bytes, 1)); }

  void read_signature() {
    if (!rest_.starts_with(gguf_magic.substr(0, rest_.size()))) {
      refuse_other_formats(file_);
      refuse(file_.path(), "it is not a GGUF file: it does not start with \"GGUF\"");
    }
    take(gguf_magic.size());
    const auto version = number<std::uint32_t>();
    if (version == 2 << 24 || version == 3 << 24)
      refuse(file_.path(), "it is big-endian GGUF, and only little-endian can be read");
    if (version != 2 && version != 3)
      refuse(file_.path(), "it is GGUF version {}, and only 2 and 3 can be read", version);
  }

  ValueType value_type() {
    const auto type = number<std::uint32_t>();
    if (type > static_cast<std::uint32_t>(ValueType::f64))
      refuse(file_.path(), "the key {} has the unknown value type {}", quoted_name(key_), type);
    return static_cast<ValueType>(type);
  }

  GgufValue value(ValueType type, int depth) {
    switch (type) {
      case ValueType::u8: return {std::int64_t{number<std::uint8_t>()}};
      case ValueType::i8: return {std::int64_t{number<std::int8_t>()}};
      case ValueType::u16: return {std::int64_t{number<std::uint16_t>()}};
      case ValueType::i16: return {std::int64_t{number<std::int16_t>()}};
      case ValueType::u32: return {std::int64_t{number<std::uint32_t>()}};
      case ValueType::i32: return {std::int64_t{number<std::int32_t>()}};
      case ValueType::i64: return {number<std::int64_t>()};
      case ValueType::f32: return {double{number<float>()}};
      case ValueType::f64: return {number<double>()};
      case ValueType::boolean: return {number<std::uint8_t>() != 0};
      case ValueType::string: return {std::string(string())};
      case ValueType::array: return array(depth + 1);
      case ValueType::u64: break;
    }
    const auto wide = number<std::uint64_t>();
    return std::in_range<std::int64_t>(wide) ? GgufValue{static_cast<std::int64_t>(wide)} : GgufValue{wide};
  }

  GgufValue array(int depth) {
    if (depth > max_depth)
      refuse(file_.path(), "the key {} nests deeper than {}", quoted_name(key_), max_depth);
    const ValueType type = value_type();
    const std::uint64_t size = count("more values in arrays", values_left_, 1);
    values_left_ -= size;
    std::vector<GgufValue> values;
    values.reserve(size);
    for (std::uint64_t i = 0; i < size; ++i) values.push_back(value(type, depth));
    return {std::move(values)};
  }

  std::int64_t alignment_in(const GgufMetadata& metadata) const {
    const auto found = metadata.find("general.alignment");
    if (found == metadata.end()) return 32;
    const auto* alignment = std::get_if<std::int64_t>(&found->second.value);
    if (alignment == nullptr || *alignment < 1 || !std::in_range<std::uint32_t>(*alignment))
      refuse(file_.path(), "general.alignment should be a whole number from 1 to 2^32 - 1");
    return *alignment;
  }

  const TensorType& tensor_type(const std::string& quoted) {
    const auto given = number<std::uint32_t>();
    const auto* type = std::find_if(tensor_types.begin(), tensor_types.end(),
                                    [&](const TensorType& known) { return known.number == given; });
    if (type != tensor_types.end() && type->dtype) return *type;
    refuse(
        file_.path(),
        "tensor {} has the type {}, and only floats, integers, Q8_0, Q5_0, Q4_0, Q4_K and Q6_K can be read",
        quoted, type != tensor_types.end() ? std::string(type->name) : std::to_string(given));
  }

  Entry read_entry(std::set<std::string_view>& names) {
    const std::string_view name = string();
    const std::string quoted = quoted_name(name);
    if (!names.insert(name).second) refuse(file_.path(), "tensor {} appears twice", quoted);
    const auto axes = number<std::uint32_t>();
    if (axes > max_axes)
      refuse(file_.path(), "tensor {} has {} axes, over the limit of {}", quoted, axes, max_axes);
    // Even beside a 0, the sizes must leave room to count in bytes.
    constexpr std::int64_t max_elements = std::numeric_limits<std::int64_t>::max() / 64;
    std::int64_t elements = 1;
    Shape shape;
    for (std::uint32_t axis = 0; axis < axes; ++axis) {
      const auto size = number<std::int64_t>();
      elements = checked_multiply(elements, std::max<std::int64_t>(size, 1)).value_or(max_elements);
      if (size < 0 || elements >= max_elements)
        refuse(file_.path(), "the shape of tensor {} is too large", quoted);
      shape.insert(0, size);
    }
    const TensorType& type = tensor_type(quoted);
    if (type.format) {
      const kernels::FormatInfo& block = kernels::info(*type.format);
      if (shape.empty() || shape.back() % block.block_codes != 0) {
        refuse(file_.path(), "tensor {} has the shape {}, but the rows of {} are multiples of {}", quoted,
               shape, type.name, block.block_codes);
      }
      shape.back() = shape.back() / block.block_codes * block.block_bytes;
    }
    const auto bytes = static_cast<std::uint64_t>(element_count(shape) * size_of(*type.dtype));
    return {{{std::string(name), *type.dtype, shape, {}}, type.format}, number<std::uint64_t>(), bytes};
  }

  std::vector<GgufTensor> read_tensors(std::uint64_t size, std::int64_t alignment) {
    std::set<std::string_view> names;
    std::vector<Entry> entries;
    entries.reserve(size);
    for (std::uint64_t i = 0; i < size; ++i) entries.push_back(read_entry(names));
    std::stable_sort(entries.begin(), entries.end(),
                     [](const Entry& a, const Entry& b) { return a.offset < b.offset; });

    const std::string_view whole = file_.bytes();
    const std::int64_t start = round_up(std::ssize(whole) - std::ssize(rest_), alignment);
    const std::string_view data = whole.substr(std::min(start, std::ssize(whole)));
    std::vector<GgufTensor> tensors;
    tensors.reserve(size);
    std::uint64_t used = 0;
    for (Entry& entry : entries) {
      StoredTensor& stored = entry.tensor.stored;
      if (entry.bytes > 0) {
        const auto reject = [&](std::string_view cause) {
          refuse(file_.path(), cause, quoted_name(stored.name));
        };
        if (entry.offset % alignment != 0) reject("tensor {} does not start at a multiple of the alignment");
        // Else a small file could ask a device for any amount of memory.
        if (entry.offset < used) reject("tensor {} overlaps another");
        if (entry.offset > data.size() || entry.bytes > data.size() - entry.offset)
          reject("the file is cut off before the end of tensor {}. Download it again.");
        stored.bytes = data.substr(entry.offset, entry.bytes);
        used = entry.offset + entry.bytes;
      }
      tensors.push_back(std::move(entry.tensor));
    }
    return tensors;
  }

  const MappedFile& file_;
  std::string_view rest_;
  std::string_view key_;  ///< The latest, for messages.
  std::uint64_t values_left_ = max_values;
};

}  // namespace

GgufHeader read_gguf(const MappedFile& file, bool with_tensors) {
  return HeaderReader(file).read(with_tensors);
}

}  // namespace raddle::io
