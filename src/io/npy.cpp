#include "io/npy.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <set>

#include "core/arithmetic.h"
#include "core/layout.h"

namespace raddle::io {
namespace {

constexpr std::uint32_t max_header_bytes = 0xffff;

constexpr auto type_codes = std::to_array<std::pair<std::string_view, DType>>({
    {"b1", bool_},
    {"i1", int8},
    {"i2", int16},
    {"i4", int32},
    {"i8", int64},
    {"u1", uint8},
    {"u2", uint16},
    {"u4", uint32},
    {"u8", uint64},
    {"f2", float16},
    {"f4", float32},
    {"f8", float64},
    {"c8", complex64},
    {"c16", complex128},
});

/// Reads the header, which is a Python dict with three keys.
class HeaderParser {
 public:
  HeaderParser(std::string_view source, std::string_view header) : source_(source), rest_(header) {}

  StoredTensor parse() {
    std::set<std::string_view> keys;
    require(skip("{"));
    for (bool has_comma = true; !skip("}"); has_comma = skip(",")) {
      const std::string_view key = quoted();
      require(has_comma && keys.insert(key).second && skip(":"));
      if (key == "descr") {
        read_dtype();
      } else if (key == "shape") {
        read_shape();
      } else {
        tensor_.is_column_major = skip("True");
        require(key == "fortran_order" && (tensor_.is_column_major || skip("False")));
      }
    }
    require(keys.size() == 3 && skip("") && rest_.empty());
    return tensor_;
  }

 private:
  void require(bool holds) const {
    if (!holds) refuse(source_, "its header is damaged, before {}", quoted_name(rest_.substr(0, 20)));
  }

  bool skip(std::string_view word) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  std::string_view quoted() {
    const bool is_single = skip("'");
    require(is_single || skip("\""));
    const std::size_t end = rest_.find(is_single ? '\'' : '"');
    require(end != std::string_view::npos);
    const std::string_view word = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return word;
  }

  void read_dtype() {
    if (skip("[")) refuse(source_, "it holds records with named fields. Save each field as an array.");
    const std::string_view whole = quoted();
    const std::string_view code = whole.substr(whole.find_first_of("<>|=") == 0 ? 1 : 0);
    if (code.starts_with('O')) refuse(source_, "it holds Python objects as a pickle, which is never run");
    const auto known = std::find_if(type_codes.begin(), type_codes.end(),
                                    [&](const auto& type) { return type.first == code; });
    if (known == type_codes.end()) refuse(source_, "it has the unsupported dtype {}", quoted_name(whole));
    tensor_.dtype = known->second;
    tensor_.is_big_endian = whole.starts_with('>');
  }

  void read_shape() {
    require(skip("("));
    for (bool has_comma = true; !skip(")"); has_comma = skip(",")) {
      std::int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      require(has_comma && error == std::errc() && size >= 0);
      if (tensor_.shape.size() == max_rank) refuse(source_, "it has more than {} axes", max_rank);
      tensor_.shape.push_back(size);
      rest_.remove_prefix(end - rest_.data());
      skip("L");  // From Python 2.
    }
  }

  std::string_view source_;
  std::string_view rest_;
  StoredTensor tensor_;
};

}  // namespace

StoredTensor read_npy(std::string_view source, std::string_view bytes) {
  const auto take = [&](std::size_t size) {
    if (size > bytes.size()) refuse(source, "the file is cut off. Download it again.");
    const std::string_view part = bytes.substr(0, size);
    bytes.remove_prefix(size);
    return part;
  };
  if (!bytes.starts_with(npy_magic.substr(0, bytes.size()))) refuse(source, "it is not an npy file");
  const int version = static_cast<unsigned char>(take(npy_magic.size() + 2)[npy_magic.size()]);
  if (version < 1 || version > 3)
    refuse(source, "it is npy version {}, and only 1 to 3 can be read", version);
  std::uint32_t header_size = 0;
  const std::string_view count = take(version == 1 ? 2 : 4);
  std::memcpy(&header_size, count.data(), count.size());
  if (header_size > max_header_bytes) refuse(source, "its header is over {} bytes", max_header_bytes);

  StoredTensor tensor = HeaderParser(source, take(header_size)).parse();
  try {
    tensor.bytes = take(validate_shape("load", tensor.shape) * size_of(tensor.dtype));
  } catch (const ValueError&) {
    refuse(source, "it has the shape {}, which is too large", tensor.shape);
  }
  if (!bytes.empty()) refuse(source, "{} bytes follow the array, and may be more arrays", bytes.size());
  if (has_bad_bools(tensor)) refuse(source, "it is bool, but has a byte other than 0 or 1");
  return tensor;
}

std::string npy_header(const Shape& shape, DType dtype) {
  const auto known = std::find_if(type_codes.begin(), type_codes.end(),
                                  [&](const auto& type) { return type.second == dtype; });
  if (known == type_codes.end())
    fail<TypeError>("save: NumPy has no {}. Cast it, or save as .safetensors.", dtype);
  std::string sizes;
  for (const std::int64_t size : shape) sizes += text("{}, ", size);
  std::string header = text("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                            size_of(dtype) == 1 ? '|' : '<', known->first, sizes);
  constexpr std::int64_t lead = npy_magic.size() + 4;
  header.resize(round_up(lead + std::ssize(header) + 1, 64) - lead, ' ');
  header.back() = '\n';
  const std::array<char, 4> version_and_size = {1, 0, static_cast<char>(header.size()),
                                                static_cast<char>(header.size() >> 8)};
  return std::string(npy_magic).append(version_and_size.begin(), version_and_size.end()) + header;
}

}  // namespace raddle::io
