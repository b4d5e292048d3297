#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "raddle/dtype.h"

namespace raddle::codegen {

/// A caller's own kernel in a device's language. Its bindings are the inputs and then the outputs.
struct HandWritten {
  struct Variable {
    std::string name;
    DType dtype;
  };
  struct Parameter {
    std::string name;
    std::variant<std::int64_t, bool, DType> value;
  };

  int binding_count() const { return static_cast<int>(inputs.size() + outputs.size()); }
  int scalar_count() const { return static_cast<int>(scalars.size()); }
  std::string entry() const { return "user_" + name; }

  std::string name;
  std::vector<Variable> inputs;
  std::vector<Variable> outputs;
  std::vector<Variable> scalars;
  std::vector<Parameter> parameters;
  int threads = 1;
  std::int64_t shared_bytes = 0;  ///< CUDA's dynamic shared memory.
  std::string header;
  std::string body;
  std::vector<std::uint32_t> spirv;  ///< A whole module, in place of GLSL.
};

/// The body inside an entry point that takes its arguments as the emitted kernels of `language` do. A
/// compiler's log counts lines from the start of the body or the header, and names them `NAME.body` and
/// `NAME.header`. Throws TypeError for a dtype that the language lacks.
std::string emit_hand_written(const HandWritten& kernel, std::string_view language);

/// WGSL has no `#line`, so its log is put in those terms afterwards.
std::string with_wgsl_lines(const HandWritten& kernel, std::string log);

}  // namespace raddle::codegen
