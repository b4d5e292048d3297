#pragma once

#include <cstdint>

#include "kernels/attention/attention_routine.h"

// The native wgmma and TMA attention, for many queries of 16-bit floats.

namespace raddle::kernels {

/// Whether the kernel suits the problem, and the copy engine can read its operands.
bool hopper_attention_accepts(const Problem& problem);

/// For a problem that it accepts, the heuristic's choice first.
Variants hopper_attention_variants(const Problem& problem);

/// What the kernel asks of its traced function, `attention_job`. That takes the job, five integers and a run
/// of floats, and leaves its answers as int32 in the binding after the problem's.
#define RADDLE_HOPPER_ATTENTION_JOBS(X)                                                                     \
  X(locate_job)  /* tile: the `Tile` of hopper_attention.cu. */                                             \
  X(window_job)  /* batch, query: its first key, and where they stop. */                                    \
  X(key_job)     /* list, turn, stop: the key. */                                                           \
  X(page_job)    /* batch, key, keys: the page, or with none, the batch. */                                 \
  X(sink_job)    /* head: the bits of the first peak. */                                                    \
  X(rescore_job) /* batch, head, query, shift, key; product: the score's bits, and whether an index is bad. \
                  */                                                                                        \
  X(weight_job)  /* batch, head, query, query start; peak, total: stores the log-sum-exp. */                \
  X(finish_job)  /* batch, head, query, query start, column; results: runs the fused steps. */              \
  X(report_job)  /* whether an index was bad. */

enum HopperAttentionJob : std::uint8_t {
#define RADDLE_JOB_ENUMERATOR(name) name,
  RADDLE_HOPPER_ATTENTION_JOBS(RADDLE_JOB_ENUMERATOR)
#undef RADDLE_JOB_ENUMERATOR
};

/// Its arguments are `AttentionCode`'s and the counts for `locate_tile`, with no heads joined. A tile's turns
/// start at a multiple of `box_keys` if there are pages.
ir::Kernel trace_hopper_attention_jobs(const Problem& problem, int rows, int box_keys);

}  // namespace raddle::kernels
