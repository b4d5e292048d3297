#include "io/zip.h"

#include <cstring>

#include "io/stored_tensor.h"
#include "io/zlib_library.h"

namespace raddle::io {
namespace {

constexpr std::string_view member_mark = "PK\3\4";
constexpr std::string_view entry_mark = "PK\1\2";
constexpr std::string_view end_mark = "PK\5\6";
constexpr std::string_view wide_end_mark = "PK\6\6";
constexpr std::string_view locator_mark = "PK\6\7";
constexpr std::uint32_t is_wide = 0xffffffff;  ///< In place of a number that the ZIP64 field has.
constexpr std::uint16_t wide_field = 1;
constexpr std::uint16_t zip64_version = 45;

class Cursor {
 public:
  Cursor(const MappedFile& file, std::string_view rest) : file_(file), rest_(rest) {}
  Cursor(const MappedFile& file, std::uint64_t offset, std::string_view mark) : Cursor(file, file.bytes()) {
    take(offset);
    expect_mark(mark);
  }

  bool is_at_end() const { return rest_.empty(); }
  void expect_mark(std::string_view mark) { require(take(mark.size()) == mark); }
  void require(bool holds) const {
    if (!holds) refuse(file_.path(), "the archive's directory is damaged. Download the file again.");
  }
  std::string_view take(std::uint64_t size) {
    require(size <= rest_.size());
    const std::string_view part = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return part;
  }
  std::uint64_t number(int size) {
    std::uint64_t value = 0;
    std::memcpy(&value, take(size).data(), size);
    return value;
  }

 private:
  const MappedFile& file_;
  std::string_view rest_;
};

struct Directory {
  std::uint64_t entries = 0;
  std::uint64_t offset = 0;
};

Directory find_directory(const MappedFile& file) {
  constexpr std::size_t end_bytes = 22;
  constexpr std::size_t locator_bytes = 20;
  const std::string_view bytes = file.bytes();
  // Only a comment of up to 64 KiB follows the end record.
  const std::size_t tail = bytes.size() - std::min(bytes.size(), end_bytes + 0xffff);
  const std::size_t found = bytes.size() < end_bytes
                                ? std::string_view::npos
                                : bytes.substr(tail).rfind(end_mark, bytes.size() - tail - end_bytes);
  if (found == std::string_view::npos) refuse(file.path(), "the archive is cut off. Download it again.");
  const std::size_t end = tail + found;
  const bool has_locator =
      end >= locator_bytes && bytes.substr(end - locator_bytes).starts_with(locator_mark);
  Cursor record = has_locator ? Cursor(file, Cursor(file, bytes.substr(end - 12)).number(8), wide_end_mark)
                              : Cursor(file, end, end_mark);
  record.take(has_locator ? 28 : 6);
  const std::uint64_t entries = record.number(has_locator ? 8 : 2);
  record.take(has_locator ? 8 : 4);
  return {entries, record.number(has_locator ? 8 : 4)};
}

ZipMember read_entry(const MappedFile& file, Cursor& entry) {
  constexpr std::uint64_t deflate = 8;
  constexpr std::uint64_t best_deflate_ratio = 1032;
  entry.expect_mark(entry_mark);
  entry.take(4);
  const bool is_encrypted = (entry.number(2) & 1) != 0;
  const std::uint64_t method = entry.number(2);
  entry.take(4);
  const auto crc32 = static_cast<std::uint32_t>(entry.number(4));
  std::uint64_t stored_size = entry.number(4);
  std::uint64_t size = entry.number(4);
  const std::uint64_t name_size = entry.number(2);
  const std::uint64_t fields_size = entry.number(2);
  const std::uint64_t comment_size = entry.number(2);
  entry.take(8);
  std::uint64_t offset = entry.number(4);
  const std::string_view name = entry.take(name_size);
  for (Cursor fields(file, entry.take(fields_size)); !fields.is_at_end();) {
    const std::uint64_t kind = fields.number(2);
    Cursor field(file, fields.take(fields.number(2)));
    for (std::uint64_t* number : {&size, &stored_size, &offset}) {
      if (kind == wide_field && *number == is_wide) *number = field.number(8);
    }
  }
  entry.take(comment_size);
  if (is_encrypted || (method != 0 && method != deflate)) {
    refuse(file.path(), "{} is {}", quoted_name(name),
           is_encrypted ? "encrypted" : "compressed in a way that NumPy does not use");
  }

  Cursor member(file, offset, member_mark);
  member.take(22);
  const std::uint64_t own_name_size = member.number(2);
  const std::uint64_t own_fields_size = member.number(2);
  member.require(member.take(own_name_size) == name);
  member.take(own_fields_size);
  const std::string_view bytes = member.take(stored_size);
  member.require(method == deflate ? size / best_deflate_ratio <= stored_size : size == stored_size);
  return {std::string(name), bytes, method == deflate, size, crc32};
}

/// The low `size` bytes of a number.
std::string field(std::uint64_t number, int size) {
  return {reinterpret_cast<const char*>(&number), static_cast<std::size_t>(size)};
}

}  // namespace

bool looks_like_zip(std::string_view bytes) {
  return bytes.starts_with(member_mark) || bytes.starts_with(end_mark);
}

std::vector<ZipMember> read_zip(const MappedFile& file) {
  const Directory directory = find_directory(file);
  require_tensor_count(file, directory.entries);
  Cursor entries(file, directory.offset, "");
  std::vector<ZipMember> members;
  std::uint64_t stored = 0;
  while (members.size() < directory.entries) {
    stored += members.emplace_back(read_entry(file, entries)).bytes.size();
    // Entries that share their bytes could inflate without bound.
    entries.require(stored <= directory.offset);
  }
  const std::string_view next = entries.take(end_mark.size());
  entries.require(next == end_mark || next == wide_end_mark);
  return members;
}

std::string ZipWriter::shared_fields() const {
  constexpr int has_utf8_name = 0x800;
  constexpr int first_day = 0x21;  // The same tensors make the same file.
  return field(zip64_version, 2) + field(has_utf8_name, 2) + field(0, 4) + field(first_day, 2) +
         field(crc32_, 4) + field(is_wide, 4) + field(is_wide, 4) + field(name_.size(), 2);
}

void ZipWriter::start_member(std::string_view name, std::uint64_t size) {
  constexpr std::uint64_t header_bytes = 54;
  constexpr int padding_field = 0xd935;
  name_ = name;
  start_ = file_.size();
  size_ = size;
  crc32_ = 0;
  const std::uint64_t padding = -(start_ + header_bytes + name.size()) % 64;
  file_.append(std::string(member_mark) + shared_fields() + field(24 + padding, 2) + name_ +
               field(wide_field, 2) + field(16, 2) + field(size, 8) + field(size, 8) +
               field(padding_field, 2) + field(padding, 2) + std::string(padding, '\0'));
}

void ZipWriter::append(std::string_view bytes) {
  crc32_ = crc32_of(bytes, crc32_);
  file_.append(bytes);
}

void ZipWriter::end_member() {
  file_.overwrite(start_ + member_mark.size(), shared_fields());
  directory_ += std::string(entry_mark) + field(zip64_version, 2) + shared_fields() + field(28, 2) +
                std::string(10, '\0') + field(is_wide, 4) + name_ + field(wide_field, 2) + field(24, 2) +
                field(size_, 8) + field(size_, 8) + field(start_, 8);
  ++members_;
}

void ZipWriter::finish() {
  const std::uint64_t offset = file_.size();
  file_.append(directory_);
  // NumPy knows an empty archive by its first bytes, which have to be the plain end record.
  if (members_ == 0) return file_.append(std::string(end_mark) + std::string(18, '\0'));
  const std::uint64_t wide_end = file_.size();
  file_.append(std::string(wide_end_mark) + field(44, 8) + field(zip64_version, 2) + field(zip64_version, 2) +
               field(0, 8) + field(members_, 8) + field(members_, 8) + field(directory_.size(), 8) +
               field(offset, 8));
  file_.append(std::string(locator_mark) + field(0, 4) + field(wide_end, 8) + field(1, 4));
  file_.append(std::string(end_mark) + field(0, 4) + std::string(12, '\xff') + field(0, 2));
}

}  // namespace raddle::io
