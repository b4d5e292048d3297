#include "runtime/bundle_file.h"

#include <bit>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <tuple>

#include "core/fail.h"
#include "core/files.h"

namespace raddle::runtime {
namespace {

static_assert(std::endian::native == std::endian::little, "The format's numbers are little-endian.");

constexpr std::string_view magic = "RADDLEBN";
constexpr std::size_t header_bytes = magic.size() + 2 * sizeof(std::uint32_t);
constexpr std::uintmax_t most_bytes = std::uintmax_t{1} << 31;

template <typename T>
void put(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

class Reader {
 public:
  Reader(std::string_view bytes, std::string_view operation, const std::string& path)
      : rest_(bytes), operation_(operation), path_(path) {}

  std::string_view take(std::size_t size) {
    if (size > rest_.size()) refuse();
    const std::string_view part = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return part;
  }
  template <typename T>
  T number() {
    T value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }
  std::string counted() { return std::string(take(number<std::uint32_t>())); }
  bool is_at_end() const { return rest_.empty(); }

  [[noreturn]] void refuse() const {
    fail<FileError>("{}: {} is damaged or cut short. Copy it again, or make it anew.", operation_, path_);
  }

 private:
  std::string_view rest_;
  std::string_view operation_;
  const std::string& path_;
};

/// Another kind of file is refused before it is read.
std::string read_checked(std::string_view operation, const std::string& path) {
  require_path(operation, path);
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  if (error) fail<FileError>("{}: cannot read {}: {}.", operation, path, error.message());
  std::ifstream file(path, std::ios::binary);
  if (!file) fail<FileError>("{}: cannot read {}: {}.", operation, path, std::strerror(errno));
  std::string bytes(header_bytes, '\0');
  if (!file.read(bytes.data(), header_bytes) || !bytes.starts_with(magic))
    fail<FileError>("{}: {} is not a bundle of Raddle's.", operation, path);
  std::uint32_t format = 0;
  std::memcpy(&format, bytes.data() + magic.size(), sizeof format);
  if (format != bundle_format_version) {
    fail<FileError>(
        "{}: {} has format version {}, and this release reads {}. Update Raddle, or make it anew.", operation,
        path, format, bundle_format_version);
  }
  if (size > most_bytes) fail<FileError>("{}: {} is larger than a bundle can be, 2 GiB.", operation, path);
  bytes.resize(std::max<std::size_t>(size, header_bytes));
  file.read(bytes.data() + header_bytes, std::ssize(bytes) - static_cast<std::streamsize>(header_bytes));
  return bytes;
}

}  // namespace

std::vector<SharedEntry> read_bundle(std::string_view operation, const std::string& path) {
  const std::string bytes = read_checked(operation, path);
  Reader whole(bytes, operation, path);
  const std::string_view contents = whole.take(bytes.size() - sizeof(Digest));
  if (whole.number<Digest>() != digest_of(contents)) whole.refuse();

  Reader reader(contents, operation, path);
  reader.take(header_bytes - sizeof(std::uint32_t));
  std::vector<SharedEntry> entries;
  for (auto count = reader.number<std::uint32_t>(); count > 0; --count) {
    StoredEntry entry;
    const auto kind = reader.number<std::uint32_t>();
    if (kind > static_cast<std::uint32_t>(EntryKind::probe)) reader.refuse();
    entry.kind = static_cast<EntryKind>(kind);
    entry.needed_driver = reader.number<std::int32_t>();
    entry.key = reader.number<Digest>();
    for (std::string* field : {&entry.release, &entry.target, &entry.payload}) *field = reader.counted();
    entries.push_back(std::make_shared<const StoredEntry>(std::move(entry)));
  }
  if (!reader.is_at_end()) reader.refuse();
  return entries;
}

BundleInfo write_bundle(std::string_view operation, const std::string& path,
                        std::vector<SharedEntry> entries) {
  // In order, so that the same entries make the same file.
  std::map<std::tuple<std::string, std::string, int, std::string>, SharedEntry> places;
  for (const SharedEntry& entry : entries)
    places[{entry->release, entry->target, entry->needed_driver, to_hex(entry->key)}] = entry;
  entries.clear();

  std::string bytes(magic);
  put<std::uint32_t>(bytes, bundle_format_version);
  put<std::uint32_t>(bytes, places.size());
  for (const auto& [place, entry] : places) {
    entries.push_back(entry);
    put(bytes, static_cast<std::uint32_t>(entry->kind));
    put<std::int32_t>(bytes, entry->needed_driver);
    put(bytes, entry->key);
    for (const std::string* field : {&entry->release, &entry->target, &entry->payload}) {
      put<std::uint32_t>(bytes, field->size());
      bytes += *field;
    }
  }
  put(bytes, digest_of(bytes));
  if (bytes.size() > most_bytes)
    fail<FileError>("{}: {} would be larger than a bundle can be, 2 GiB.", operation, path);
  FileDraft file(operation, path);
  file.append(bytes);
  file.commit();
  return describe(entries);
}

BundleInfo describe(const std::vector<SharedEntry>& entries) {
  std::map<std::pair<std::string, std::string>, BundlePart> parts;
  for (const SharedEntry& entry : entries) {
    BundlePart& part = parts[{entry->release, entry->target}];
    part.binaries += entry->kind == EntryKind::binary ? 1 : 0;
    part.tuning_results += entry->kind == EntryKind::tuning_result ? 1 : 0;
    part.bytes += std::ssize(entry->payload);
  }
  BundleInfo info{.format_version = bundle_format_version};
  for (auto& [place, part] : parts) {
    std::tie(part.release, part.target) = place;
    info.parts.push_back(std::move(part));
  }
  return info;
}

}  // namespace raddle::runtime
