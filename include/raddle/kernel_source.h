#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "raddle/kernel_values.h"
#include "raddle/tensor.h"

// Kernels in the devices' own languages. docs/hand-written.md says what each body is given.

namespace raddle::kernel {

struct OutputType {
  Shape shape;
  DType dtype = float32;
};

/// Source in one language.
struct SourceText {
  std::string body = {};    ///< The statements of the entry point.
  std::string header = {};  ///< What comes before it: functions, types and shared arrays.
};

struct SourceOptions {
  struct ScalarType {
    std::string name;
    DType dtype = int32;  ///< A real dtype of 32 or 64 bits.
  };

  // The names by which the bodies know their arguments.
  std::vector<std::string> inputs = {};
  std::vector<std::string> outputs = {};
  std::vector<ScalarType> scalars = {};

  // Give those for the devices that it has to run on.
  SourceText cuda = {};
  SourceText hip = {};  ///< If it has no body, `cuda` serves.
  SourceText glsl = {};
  std::vector<std::uint32_t> spirv = {};  ///< A whole module, in place of `glsl`.
  SourceText wgsl = {};
  SourceText msl = {};
};

/// A template parameter: a 32-bit integer, a bool or a dtype. Each set of them gets a kernel of its own.
struct Parameter {
  std::string name;
  std::variant<std::int64_t, bool, DType> value;
};

struct LaunchOptions {
  std::int64_t workgroups = 1;
  int threads = 1;  ///< In each workgroup.
  std::vector<Scalar> scalars = {};
  std::vector<Parameter> parameters = {};
  bool zeroed = false;                ///< The outputs start as zeros.
  std::int64_t shared_bytes = 0;      ///< CUDA's dynamic shared memory.
  std::optional<Device> device = {};  ///< For a kernel with no inputs; otherwise it is theirs.
};

/// Hand-written source as an operation, which is queued, cached and captured as others are. It sees its
/// tensors in row-major order. Source that does not compile is thrown by the result, as KernelError with the
/// compiler's log.
class RADDLE_API Source {
 public:
  Source(std::string_view name, SourceOptions options, Where where = Where::here());

  /// Throws ValueError if it has no source for the inputs' device.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs, const std::vector<OutputType>& outputs,
                                 const LaunchOptions& options) const;
  /// Whether it has source for the device.
  bool runs_on(Device device) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace raddle::kernel
