#pragma once

#include <raddle/raddle.h>

#include <cstdint>

#include "common.h"

// The parts that every transformer has.

namespace examples {

struct Linear {
  rd::Tensor weight;  ///< `[outputs, inputs]`.
  rd::Tensor bias;    ///< May be undefined.

  rd::Tensor operator()(const rd::Tensor& x) const { return rd::nn::linear(x, weight, bias); }
};

/// `[batch, length, heads * size]` as `[batch, heads, length, size]`.
inline rd::Tensor split_heads(const rd::Tensor& x, std::int64_t head_size) {
  return rd::swapaxes(rd::reshape(x, {x.shape(0), x.shape(1), -1, head_size}), 1, 2);
}

inline rd::Tensor join_heads(const rd::Tensor& x) {
  return rd::reshape(rd::swapaxes(x, 1, 2), {x.shape(0), x.shape(2), -1});
}

inline rd::Tensor some_heads(const rd::Tensor& x, std::int64_t first, std::int64_t count) {
  return rd::slice(x, {rd::Slice{}, rd::Slice{first, first + count}});
}

inline rd::Tensor last_position(const rd::Tensor& x) { return rd::slice(x, {rd::Slice{}, rd::Slice{-1}}); }

}  // namespace examples
