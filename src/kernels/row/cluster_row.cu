// A cluster of `parts` workgroups takes a row. The traced function `row(arguments, pass)` runs one pass over
// a workgroup's part, and pass number `passes` writes the row's own outputs. Between the passes, this kernel
// gives each workgroup the others' partial results.
//
// Shared memory starts with a mailbox for each reduction: a slot for each workgroup's result, and then one in
// which the function's first thread leaves its own. RD_REDUCTION_PASSES lists the pass that folds each.

constexpr int slot_bytes = 16;
constexpr int mailbox_bytes = (parts + 1) * slot_bytes;

// The receiver's barrier counts the bytes, so neither side needs a fence that reaches the whole device.
RD_INLINE void send_slot(u32 source, u32 destination, u32 barrier, int receiver) {
  asm volatile(
      "{ .reg .b32 a, b, c, d;\n"
      "ld.shared.v4.b32 {a, b, c, d}, [%0];\n"
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 [%1], {a, b, c, d}, [%2]; }" ::"r"(
          source),
      "r"(in_workgroup(destination, receiver)), "r"(in_workgroup(barrier, receiver))
      : "memory");
}

extern "C" __global__ void __launch_bounds__(threads) cluster_row(int, const Arguments arguments) {
  constexpr int reduction_passes[] = {RD_REDUCTION_PASSES};
  constexpr int reductions = sizeof(reduction_passes) / sizeof(int);
  const u32 shared = u32(__cvta_generic_to_shared(rd_shared));
  const u32 barriers = shared + barriers_offset;
  if (threadIdx.x == 0) {
    for (int pass = 0; pass < passes; ++pass) mbarrier_initialize(barriers + pass * mbarrier_bytes, 1);
    mbarrier_publish();
  }
  __syncwarp();
  asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
  rd_begin_kernel();

#pragma unroll
  for (int pass = 0; pass < passes; ++pass) {
    row(arguments, pass);
    __syncwarp();
    // By now the others have long set their barriers up.
    if (pass == 0) asm volatile("barrier.cluster.wait;" ::: "memory");

    const u32 barrier = barriers + pass * mbarrier_bytes;
    int expected_bytes = 0;
#pragma unroll
    for (int reduction = 0; reduction < reductions; ++reduction) {
      if (reduction_passes[reduction] != pass) continue;
      const u32 mailbox = shared + reduction * mailbox_bytes;
      if (threadIdx.x < parts)
        send_slot(mailbox + parts * slot_bytes, mailbox + blockIdx.x % parts * slot_bytes, barrier,
                  threadIdx.x);
      expected_bytes += parts * slot_bytes;
    }
    if (expected_bytes == 0) continue;
    if (threadIdx.x == 0) mbarrier_arrive_expecting(barrier, expected_bytes);
    // No workgroup ends before all that is sent to it has arrived.
    mbarrier_wait(barrier, 0);
  }
  row(arguments, passes);
}
