#pragma once

#include "core/fail.h"
#include "ir/builder.h"
#include "raddle/kernel_code.h"

// The public language is the builder's, with promotion, checks, and the caller's line on each instruction.

namespace raddle::kernel::detail {

inline std::string to_string(Where where) { return text("{}:{}", where.file, where.line); }

template <typename... Arguments>
[[noreturn]] void mistake(Where where, std::string_view pattern, const Arguments&... arguments) {
  fail<KernelError>("{}: {}", to_string(where), text(pattern, arguments...));
}

/// Marks the builder's next instructions.
inline void locate(ir::Builder& builder, Where where) {
  builder.origin = builder.add_origin(to_string(where));
}

ir::Op opcode_of(Fold fold);
void require_lanes(int lanes, Where where);
/// Throws for a complex dtype.
void require_real(DType dtype, Where where);
/// As a public value holds it.
ir::Value widened(ir::Value value);

/// The private parts of the public types.
struct Access {
  static Value wrap(ir::Value value) {
    Value wrapped;
    wrapped.builder_ = &value.builder();
    wrapped.id_ = value.id();
    return wrapped;
  }
  static ir::Value unwrap(Value value, Where where);
  static ir::Type type(Value value);
  static Where where(const Term& term) { return term.where_; }
  static bool is_number(const Term& term) { return term.is_number_; }
  static Scalar number(const Term& term) { return term.number_; }
  /// Throws for a number.
  static ir::Value value(const Term& term);
  /// `term` as `dtype`, in `builder`'s kernel.
  static ir::Value value(const Term& term, DType dtype, ir::Builder& builder);

  static Variable variable(ir::Value first);

  /// For the types that only refer to the tracer's state.
  template <typename T, typename State>
  static T view_of(State& state) {
    return T(state);
  }
  static const Position& position(const At& at) { return at.position_; }

  template <typename T>
  static T argument(Tracer& tracer, int view) {
    T argument;
    argument.tracer_ = &tracer;
    argument.view_ = view;
    return argument;
  }
  static int view(const Argument& argument) { return argument.view_; }

  static Array array(Tracer& tracer, int memory, DType dtype) {
    Array array;
    array.tracer_ = &tracer;
    array.memory_ = memory;
    array.dtype_ = dtype;
    return array;
  }
  static int memory(const Array& array) { return array.memory_; }

  template <typename T>
  static T of_tile(const Tile& tile) {
    T handle;
    handle.tile_ = &tile;
    return handle;
  }
  static const Tile& tile(const Fragment& fragment) { return *fragment.tile_; }
};

}  // namespace raddle::kernel::detail
