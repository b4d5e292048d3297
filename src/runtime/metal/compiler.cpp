#include "runtime/metal/compiler.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "codegen/msl_dialect.h"
#include "core/counters.h"
#include "core/fail.h"
#include "core/settings.h"
#include "runtime/stored_entries.h"

namespace raddle::runtime::metal {
namespace {

/// Metal reads and writes archives only as files. This names one in a private folder that it removes.
class ScratchFile {
 public:
  ScratchFile() {
    std::error_code error;
    std::string pattern = (std::filesystem::temp_directory_path(error) / "raddle-XXXXXX").string();
    if (!error && mkdtemp(pattern.data()) != nullptr) folder_ = pattern;
  }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() {
    std::error_code ignored;
    if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
  }

  std::string path() const { return folder_ + "/kernel.metallib"; }
  /// Null if there is no folder, or its name is not UTF-8.
  Id url() const {
    Id string = folder_.empty() ? nullptr : make_string(path().c_str());
    return string != nullptr ? api().file_url(api().find_class("NSURL"), string) : nullptr;
  }

 private:
  std::string folder_;
};

/// Shader validation rewrites each pipeline, and does not work with archives.
bool can_archive(const std::string& toolchain) {
  const std::string validation = environment_variable("MTL_SHADER_VALIDATION");
  return (!cache_dir().empty() || has_bundled_binaries({toolchain})) &&
         (validation.empty() || validation == "0");
}

Owned create(const char* class_name) { return Owned(api().create(api().find_class(class_name))); }

Owned compile_options() {
  const Api& send = api();
  Owned options = create("MTLCompileOptions");
  // The default depends on the SDK that the host program was linked with.
  send.set_language_version(options.get(), LanguageVersion::v3_1);
  if (send.responds_to(options.get(), send.set_math_mode.selector)) {
    send.set_math_mode(options.get(), MathMode::safe);
    send.set_math_functions(options.get(), MathFunctions::precise);
  } else {
    send.set_fast_math(options.get(), false);  // Before macOS 15.
  }
  return options;
}

}  // namespace

Owned Compiler::compile(const std::string& name, const std::string& source) const {
  const Owned descriptor = describe_pipeline(name, source);
  const auto afresh = [&] {
    Id error = nullptr;
    Owned made(api().new_pipeline(device_, descriptor.get(), PipelineOptions::none, nullptr, &error));
    if (!made) fail<DeviceError>("metal: could not make a pipeline of {}: {}", name, describe_error(error));
    return made;
  };
  Owned state;
  if (can_archive(toolchain_)) {
    const std::string archived = cached_binary({toolchain_}, name, source, [&] {
      state = afresh();
      return archive(descriptor.get());
    });
    if (!state) state = restore(descriptor.get(), archived);
  }
  if (state) return state;
  ++counters.kernels_compiled;
  return afresh();
}

Owned Compiler::describe_pipeline(const std::string& name, const std::string& source) const {
  // Warnings come as an error too, so only the result tells of failure.
  Id error = nullptr;
  const Owned library(
      api().new_library(device_, make_string(source.c_str()), compile_options().get(), &error));
  if (!library) fail<DeviceError>("metal: could not compile {}: {}", name, describe_error(error));
  const Owned function(api().new_function(library.get(), make_string(codegen::msl_entry_point)));
  if (!function) fail<DeviceError>("metal: the library of {} has no entry point.", name);
  Owned descriptor = create("MTLComputePipelineDescriptor");
  api().set_function(descriptor.get(), function.get());
  return descriptor;
}

Owned Compiler::open_archive(Id url) const {
  const Owned descriptor = create("MTLBinaryArchiveDescriptor");
  if (url != nullptr) api().set_url(descriptor.get(), url);
  Id error = nullptr;
  return Owned(api().new_archive(device_, descriptor.get(), &error));
}

std::string Compiler::archive(Id descriptor) const {
  const ScratchFile file;
  Id url = file.url();
  const Owned archive = open_archive(nullptr);
  Id error = nullptr;
  if (url == nullptr || !archive || !api().add_pipeline(archive.get(), descriptor, &error) ||
      !api().serialize(archive.get(), url, &error)) {
    return {};
  }
  std::ostringstream bytes;
  bytes << std::ifstream(file.path(), std::ios::binary).rdbuf();
  return bytes.str();
}

Owned Compiler::restore(Id descriptor, const std::string& archived) const {
  const ScratchFile file;
  Id url = file.url();
  if (url == nullptr || archived.empty()) return nullptr;
  if (!(std::ofstream(file.path(), std::ios::binary) << archived << std::flush)) return nullptr;
  const Owned archive = open_archive(url);
  if (!archive) return nullptr;
  const Api& send = api();
  send.set_archives(descriptor, send.array_with(send.find_class("NSArray"), archive.get()));
  Id error = nullptr;
  Owned state(send.new_pipeline(device_, descriptor, PipelineOptions::fail_on_archive_miss, nullptr, &error));
  if (!state) send.set_archives(descriptor, nullptr);
  return state;
}

}  // namespace raddle::runtime::metal
