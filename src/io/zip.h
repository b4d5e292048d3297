#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/files.h"
#include "io/mapped_file.h"

// The part of the ZIP format that npz uses, with ZIP64.

namespace raddle::io {

struct ZipMember {
  std::string name;
  std::string_view bytes;  ///< As they lie in the file.
  bool is_deflated = false;
  std::uint64_t size = 0;  ///< Once inflated. It is no more than the bytes can give.
  std::uint32_t crc32 = 0;
};

bool looks_like_zip(std::string_view bytes);

/// Checks the directory, and not yet the members' bytes.
std::vector<ZipMember> read_zip(const MappedFile& file);

/// Stores members with no compression, each at a multiple of 64 bytes, so that they can be mapped.
class ZipWriter {
 public:
  static constexpr std::size_t longest_name = 0xffff;

  explicit ZipWriter(FileDraft& file) : file_(file) {}

  void start_member(std::string_view name, std::uint64_t size);
  void append(std::string_view bytes);
  void end_member();
  void finish();

 private:
  /// What a member's two headers have in common.
  std::string shared_fields() const;

  FileDraft& file_;
  std::string directory_;
  std::uint64_t members_ = 0;
  // Of the current member.
  std::string name_;
  std::uint64_t start_ = 0;
  std::uint64_t size_ = 0;
  std::uint32_t crc32_ = 0;
};

}  // namespace raddle::io
