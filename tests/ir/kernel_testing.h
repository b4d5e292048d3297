#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <string>
#include <vector>

#include "ir/builder.h"
#include "ir/interpreter.h"
#include "raddle/error.h"

namespace raddle::ir {

/// Expects `action` to throw an `ErrorType` whose message contains `part`.
template <typename ErrorType>
void expect_error(const std::string& part, FunctionRef<void()> action) {
  try {
    action();
    ADD_FAILURE() << "nothing was thrown for: " << part;
  } catch (const ErrorType& error) {
    EXPECT_NE(std::string(error.what()).find(part), std::string::npos) << error.what();
  }
}

template <typename T>
Interpreter::Buffer buffer_of(std::vector<T>& elements) {
  return {reinterpret_cast<std::byte*>(elements.data()), 0,
          static_cast<std::int64_t>(elements.size() * sizeof(T))};
}

inline int count_of(const Kernel& kernel, Op op) {
  return static_cast<int>(
      std::count_if(kernel.body.begin(), kernel.body.end(),
                    [&](const Instruction& instruction) { return instruction.op == op; }));
}

}  // namespace raddle::ir
