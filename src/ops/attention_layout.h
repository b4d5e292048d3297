#pragma once

#include <array>

#include "kernels/attention/attention_geometry.h"
#include "raddle/attention.h"

// Where attention's sequences lie in its operands, and which of their keys it visits.

namespace raddle::ops {

/// A stride along an axis of size 1 is arbitrary, and must not spoil the alignment.
template <std::size_t count>
void copy_strides(const Tensor& x, std::array<std::int64_t, count>& strides) {
  for (std::size_t axis = 0; axis < count; ++axis)
    strides[axis] = x.shape()[axis] == 1 ? 0 : x.strides()[axis];
}

/// `[tokens, heads, size]` as `[1, heads, tokens, size]`.
Tensor as_one_batch(const Tensor& tokens);

/// Checks the options' offsets, lengths and pages against `q` and `k`, which have four axes, and sets the
/// geometry's sizes.
void describe_sequences(const Tensor& q, const Tensor& k, const nn::AttentionOptions& options,
                        kernels::AttentionGeometry& geometry);
/// Undefined if the sequences are all alike.
Tensor sequence_table(const nn::AttentionOptions& options, kernels::AttentionGeometry& geometry);

/// Checks the options' block mask or key indices.
void check_sparsity(const nn::AttentionOptions& options, const kernels::AttentionGeometry& geometry);
void check_block_size(nn::BlockSize size);
/// Undefined if there are neither. The geometry must already have its window and any sequence table.
Tensor key_lists(const nn::AttentionOptions& options, kernels::AttentionGeometry& geometry);

/// Tables and score functions count in 32 bits.
void require_narrow_positions(const kernels::AttentionGeometry& geometry);

}  // namespace raddle::ops
