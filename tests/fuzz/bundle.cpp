#include "core/hash.h"
#include "fuzzing.h"

void parse(std::string_view input) {
  const rd::Digest checksum = rd::digest_of(input);
  const std::string sealed =
      std::string(input).append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
  for (const std::string_view content : {input, std::string_view(sealed)})
    accept_or_refuse<rd::FileError>([&] { rd::inspect_bundle(file_of(content, "a.bundle")); });
}
