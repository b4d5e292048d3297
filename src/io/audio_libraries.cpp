#include "io/audio_libraries.h"

#include "io/mapped_file.h"
#include "runtime/shared_library.h"

namespace raddle::io {
namespace {

runtime::SharedLibrary open_library(const std::string& path, std::string_view name, int version,
                                    std::string_view purpose) {
  const std::string on_mac = text("{}.{}.dylib", name, version);
  const auto library = runtime::SharedLibrary::open(
      {text("{}.so.{}", name, version), on_mac, "/opt/homebrew/lib/" + on_mac, "/usr/local/lib/" + on_mac});
  if (!library) {
    refuse(path, "{} needs {}, which was not found. Install it with `apt install {}{}` or `brew install {}`.",
           purpose, name, name, version, name);
  }
  return *library;
}

}  // namespace

const Sndfile& sndfile(const std::string& path) {
  static const Sndfile functions = [&] {
    const runtime::SharedLibrary library = open_library(path, "libsndfile", 1, "reading audio");
    Sndfile found = {};
    library.bind(found.open_virtual, "sf_open_virtual");
    library.bind(found.read_frames, "sf_readf_float");
    library.bind(found.error, "sf_error");
    library.bind(found.error_text, "sf_strerror");
    library.bind(found.close, "sf_close");
    return found;
  }();
  return functions;
}

const Soxr& soxr(const std::string& path) {
  static const Soxr functions = [&] {
    const runtime::SharedLibrary library = open_library(path, "libsoxr", 0, "resampling");
    Soxr found = {};
    library.bind(found.create, "soxr_create");
    library.bind(found.process, "soxr_process");
    library.bind(found.destroy, "soxr_delete");
    return found;
  }();
  return functions;
}

}  // namespace raddle::io
