#pragma once

#include <raddle/tensor.h>

#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include "common.h"

namespace examples {

/// Tensors as raw float32, one after another.
class FloatFile {
 public:
  FloatFile(std::string path, const char* contents)
      : path_(std::move(path)), contents_(contents), file_(path_, std::ios::binary) {
    check();
  }

  void add(const rd::Tensor& tensor) {
    const std::vector<float> values = tensor.to_vector<float>();
    file_.write(reinterpret_cast<const char*>(values.data()), std::ssize(values) * sizeof(float)).flush();
    check();
  }

 private:
  void check() const {
    if (!file_) fail(path_, ": cannot write the ", contents_, " there");
  }

  std::string path_;
  const char* contents_;
  std::ofstream file_;
};

}  // namespace examples
