#include "io/npz.h"

#include "io/npy.h"
#include "io/zip.h"
#include "io/zlib_library.h"
#include "raddle/creation.h"
#include "raddle/memory.h"

namespace raddle::io {
namespace {

constexpr std::string_view extension = ".npy";

/// Piece by piece, so that checking a member does not make it resident.
std::uint32_t crc32_in(const MappedFile& file, std::string_view bytes) {
  constexpr std::size_t piece_bytes = 4 << 20;
  std::uint32_t crc32 = 0;
  for (std::size_t at = 0; at < bytes.size(); at += piece_bytes) {
    crc32 = crc32_of(bytes.substr(at, piece_bytes), crc32);
    file.release(bytes.substr(at, piece_bytes));
  }
  return crc32;
}

Tensor load_member(const std::shared_ptr<const MappedFile>& file, const ZipMember& member, Device device) {
  const std::string source = text("{}: {}", file->path(), quoted_name(member.name));
  const auto require_intact = [&](bool is_intact) {
    if (!is_intact) refuse(source, "it is damaged. Download the file again.");
  };
  if (!member.is_deflated) {
    require_intact(crc32_in(*file, member.bytes) == member.crc32);
    return tensor_of(file, read_npy(source, member.bytes), device);
  }
  const ExportedMemory memory =
      export_memory(empty({static_cast<std::int64_t>(member.size)}, uint8, Device::cpu()));
  const std::span inflated(static_cast<char*>(memory.data), member.size);
  const std::string_view bytes(inflated.data(), inflated.size());
  require_intact(inflate_into(member.bytes, inflated) && crc32_of(bytes) == member.crc32);
  file->release(member.bytes);
  return tensor_over(memory.owner, read_npy(source, bytes), device);
}

}  // namespace

std::map<std::string, Tensor> load_npz(const std::shared_ptr<const MappedFile>& file, Device device) {
  // PyTorch's archives start with their pickle, which is worth naming even if they are cut off.
  if (file->bytes().substr(0, 512).find("/data.pkl") != std::string_view::npos) refuse_other_formats(*file);
  std::vector<ZipMember> members = read_zip(*file);
  std::erase_if(members, [](const ZipMember& member) {
    return member.name.ends_with('/') || member.name.starts_with("__MACOSX/");
  });
  for (const ZipMember& member : members) {
    if (!member.name.ends_with(extension))
      refuse(file->path(), "it is an archive, but not npz: {} is no npy file", quoted_name(member.name));
  }
  std::map<std::string, Tensor> tensors;
  for (const ZipMember& member : members) {
    const std::string name = member.name.substr(0, member.name.size() - extension.size());
    if (!tensors.emplace(name, load_member(file, member, device)).second)
      refuse(file->path(), "it has two arrays called {}", quoted_name(name));
  }
  return tensors;
}

}  // namespace raddle::io
