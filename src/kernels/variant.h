#pragma once

#include <algorithm>
#include <limits>
#include <memory>
#include <string>
#include <vector>

#include "kernels/problem.h"
#include "runtime/allocator.h"
#include "runtime/backend.h"

namespace raddle::kernels {

/// Gathers a launch's arguments, and submits it. Reusing one allocates nothing.
class Launcher {
 public:
  Launcher(runtime::Backend& backend, runtime::CommandStream& stream, runtime::Allocator& allocator)
      : backend_(backend), stream_(stream), allocator_(allocator) {}

  runtime::Backend& backend() const { return backend_; }
  runtime::CommandStream& stream() const { return stream_; }
  runtime::Allocator& allocator() const { return allocator_; }

  /// Starts from the problem's own arguments, laid out as `FusedCode` reads them.
  void begin(const Problem& problem);
  /// Starts from none.
  void begin() {
    bindings_.clear();
    scalars_.clear();
  }
  /// These follow, in the order of the kernel's calls to `FusedCode::next_array` and `next_argument`.
  void add(const runtime::Binding& binding) { bindings_.push_back(binding); }
  void add(std::initializer_list<std::int64_t> values) { add(std::span(values.begin(), values.size())); }
  void add(std::span<const std::int64_t> values) {
    scalars_.insert(scalars_.end(), values.begin(), values.end());
  }

  std::span<const runtime::Binding> bindings() const { return bindings_; }
  std::span<const std::uint64_t> scalars() const { return scalars_; }

  void launch(const runtime::Executable& executable, std::int64_t groups);

  /// Autotune runs a slow reference on the first workgroups only.
  std::int64_t group_limit = std::numeric_limits<std::int64_t>::max();

 private:
  runtime::Backend& backend_;
  runtime::CommandStream& stream_;
  runtime::Allocator& allocator_;
  std::vector<runtime::Binding> bindings_;
  std::vector<std::uint64_t> scalars_;
};

/// One way to run every problem that has a given key.
class Variant {
 public:
  virtual ~Variant() = default;

  /// Unique among a problem's variants. Tuning results are stored under it.
  virtual std::string name() const = 0;
  /// Traces and compiles, which `launch` needs.
  virtual void build(const Problem& problem, runtime::Backend& backend) = 0;
  virtual void launch(const Problem& problem, Launcher& launcher) const = 0;
};

using Variants = std::vector<std::unique_ptr<Variant>>;

/// Whether a device has matrix fragments of `dtype`.
inline bool multiplies_fragments(const runtime::Capabilities& capabilities, DType dtype) {
  return capabilities.matrix_fragments &&
         (dtype == float16 || (dtype == bfloat16 && capabilities.matrix_bfloat16));
}

/// What an element takes of shared memory, where some devices keep narrow values in whole words.
constexpr std::int64_t shared_size_of(DType dtype) { return std::max(size_of(dtype), 4); }

/// The variants worth trying on a classified problem, the heuristic's choice first.
Variants variants_for(const Problem& problem, const runtime::Capabilities& capabilities);

/// The plain variant that trials are checked against. Null if that is the first of `variants_for`.
std::unique_ptr<Variant> reference_for(const Problem& problem, const runtime::Capabilities& capabilities);

/// Finalizes and compiles a traced kernel, unless this process has done so already. The result is never
/// freed.
const runtime::Executable& compile(runtime::Backend& backend, const ir::Kernel& traced);
const runtime::Executable& compile(runtime::Backend& backend, const runtime::NativeKernel& kernel);
/// `identity` stands for all of the kernel.
const runtime::Executable& compile(runtime::Backend& backend, const codegen::HandWritten& kernel,
                                   const Digest& identity);

/// While one lives, it notes each kernel that this thread asks `compile` for.
class CodeListing {
 public:
  struct Kernel {
    std::string name;
    std::string ir;
    std::string source;
  };

  CodeListing();
  CodeListing(const CodeListing&) = delete;
  CodeListing& operator=(const CodeListing&) = delete;
  ~CodeListing();

  std::vector<Kernel> kernels;

 private:
  CodeListing* outer_;
};

// Each skeleton's share of the above.
Variants row_variants(const Problem& problem, const runtime::Capabilities& capabilities);
Variants contraction_variants(const Problem& problem, const runtime::Capabilities& capabilities);
/// Null unless the first of `row_variants` is a map that transposes.
std::unique_ptr<Variant> plain_map(const Problem& problem, const runtime::Capabilities& capabilities);
std::unique_ptr<Variant> portable_contraction(const runtime::Capabilities& capabilities);

}  // namespace raddle::kernels
