// Uses two families. tests/python/test_families.py reads the linker's map of it.

#include <cstdio>

#include "raddle/raddle.h"

int main() {
  try {
    const raddle::Tensor shares = raddle::nn::softmax(raddle::nn::relu(raddle::full({4}, -1.0)));
    std::puts(raddle::to_string(shares).c_str());
  } catch (const std::exception& error) {
    std::puts(error.what());
    return 1;
  }
}
