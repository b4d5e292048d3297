// The size of a subgroup, and whether any is not made of consecutive threads.
@compute @workgroup_size(128)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(subgroup_size) size: u32) {
  if thread == 0u { answers[0] = size; }
  for (var distance = 1u; distance < size; distance *= 2u) {
    if subgroupShuffleXor(thread, distance) != (thread ^ distance) { answers[1] = 1u; }
  }
}
