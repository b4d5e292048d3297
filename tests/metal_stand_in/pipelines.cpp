// Libraries, pipeline states and binary archives.

#include <algorithm>
#include <fstream>

#include "metal_stand_in/device.h"
#include "metal_stand_in/foundation.h"

namespace metal_stand_in {
namespace {

struct CompileOptions final : Object {
  UInteger language_version = 0;
  bool fast_arithmetic = true;
  bool fast_functions = true;
};
struct Library final : Object {
  std::shared_ptr<Shader> shader;
};
struct Function final : Object {
  std::shared_ptr<Shader> shader;
};
struct PipelineDescriptor final : Object {
  std::shared_ptr<Function> function;
  std::shared_ptr<Array> archives;
};
struct ArchiveDescriptor final : Object {
  std::shared_ptr<Url> url;
};
struct Archive final : Object {
  std::string shader_digest;
};

template <typename T>
std::shared_ptr<Object> create() {
  return std::make_shared<T>();
}

Id refuse(Id* result, const std::string& reason) {
  if (result != nullptr) *result = error(reason);
  return Id::nil;
}

const std::shared_ptr<Shader>& shader_of(const PipelineDescriptor& descriptor) {
  require(descriptor.function != nullptr, "a pipeline's descriptor has no function");
  return descriptor.function->shader;
}

void define_libraries() {
  define_class("MTLCompileOptions", create<CompileOptions>);
  define("setLanguageVersion:",
         [](CompileOptions& self, UInteger version) { self.language_version = version; });
  define("setFastMathEnabled:",
         [](CompileOptions& self, bool fast) { self.fast_arithmetic = self.fast_functions = fast; });
  define(
      "setMathMode:", [](CompileOptions& self, long mode) { self.fast_arithmetic = mode != 0; }, 15);
  define(
      "setMathFloatingPointFunctions:",
      [](CompileOptions& self, long set) { self.fast_functions = set == 0; }, 15);
  define("newLibraryWithSource:options:error:", [](Device& /*self*/, Id source, Id chosen, Id* failure) {
    const auto options = find<CompileOptions>(chosen);
    require(options->language_version == 0x30001, "only version 3.1 of the language is modelled");
    counts().fast_math_libraries += options->fast_arithmetic || options->fast_functions;
    const auto library = std::make_shared<Library>();
    try {
      library->shader = std::make_shared<Shader>(find<String>(source)->text + settings().source_suffix);
    } catch (const std::runtime_error& log) {
      return refuse(failure, log.what());
    }
    refuse(failure, "Compilation succeeded with warnings");
    return owned(library);
  });
  define("newFunctionWithName:", [](Library& self, Id name) {
    const auto function = std::make_shared<Function>();
    function->shader = self.shader;
    return self.shader->name == find<String>(name)->text ? owned(function) : Id::nil;
  });
}

void define_archives() {
  define_class("MTLBinaryArchiveDescriptor", create<ArchiveDescriptor>);
  define("setUrl:", [](ArchiveDescriptor& self, Id url) { self.url = find<Url>(url); });
  define("newBinaryArchiveWithDescriptor:error:", [](Device& /*self*/, Id descriptor, Id* failure) {
    const auto archive = std::make_shared<Archive>();
    const std::shared_ptr<Url> url = find<ArchiveDescriptor>(descriptor)->url;
    if (url && !(std::ifstream(url->path) >> archive->shader_digest))
      return refuse(failure, "Invalid archive");
    return owned(archive);
  });
  define("addComputePipelineFunctionsWithDescriptor:error:",
         [](Archive& self, Id descriptor, Id* /*failure*/) {
           self.shader_digest = shader_of(*find<PipelineDescriptor>(descriptor))->digest;
           return true;
         });
  define("serializeToURL:error:", [](Archive& self, Id url, Id* /*failure*/) {
    return static_cast<bool>(std::ofstream(find<Url>(url)->path) << self.shader_digest);
  });
}

Id new_pipeline(const PipelineDescriptor& descriptor, UInteger options, Id* failure) {
  constexpr UInteger fail_on_archive_miss = 1 << 2;
  const auto state = std::make_shared<PipelineState>();
  state->shader = shader_of(descriptor);
  state->max_threads = std::min(state->shader->max_threads, settings().max_threads);
  const bool is_archived =
      descriptor.archives &&
      dynamic_cast<Archive&>(*descriptor.archives->elements.at(0)).shader_digest == state->shader->digest;
  if (!is_archived && options == fail_on_archive_miss) return refuse(failure, "Not found in an archive");
  counts().archive_hits += is_archived;
  return owned(state);
}

}  // namespace

void define_pipelines() {
  define_libraries();
  define_archives();
  define_class("MTLComputePipelineDescriptor", create<PipelineDescriptor>);
  define("setComputeFunction:", [](PipelineDescriptor& self, Id id) { self.function = find<Function>(id); });
  define("setBinaryArchives:",
         [](PipelineDescriptor& self, Id id) { self.archives = id == Id::nil ? nullptr : find<Array>(id); });
  define("newComputePipelineStateWithDescriptor:options:reflection:error:",
         [](Device& /*self*/, Id descriptor, UInteger options, Id* /*reflection*/, Id* failure) {
           return new_pipeline(*find<PipelineDescriptor>(descriptor), options, failure);
         });
  define("maxTotalThreadsPerThreadgroup", [](PipelineState& self) { return self.max_threads; });
  define("threadExecutionWidth", [](PipelineState& /*self*/) -> UInteger { return simd_width; });
}

}  // namespace metal_stand_in
