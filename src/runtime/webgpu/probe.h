#pragma once

#include "codegen/wgsl_emitter.h"
#include "runtime/webgpu/batcher.h"

namespace raddle::runtime::webgpu {

/// What WebGPU has no query for.
struct Behaviour {
  codegen::WgslTarget target;
  int subgroup_size = 1;  ///< In one shader. A driver may choose another for the next.
};

/// Finds out by running small shaders. `stores_components` is passed on: no run can rule out a race.
Behaviour probe(Context& context, Batcher& batcher, bool stores_components);

}  // namespace raddle::runtime::webgpu
