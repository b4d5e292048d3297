#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

inline constexpr int tiny_size = 16;

/// Prints the seconds of one call, as the median of many runs. The first ones warm it up.
template <typename Call>
void print_seconds(const Call& call) {
  constexpr int calls = 10000;
  std::array<double, 21> runs = {};
  for (double& seconds : runs) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
  }
  std::sort(runs.begin(), runs.end());
  std::printf("%g\n", runs[runs.size() / 2]);
}
