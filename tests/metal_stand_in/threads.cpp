// A threadgroup's threads as fibers, and the calls through which they meet.

#include <sys/mman.h>

#include <algorithm>
#include <array>

#include "metal_stand_in/objects.h"
#include "metal_stand_in/shader.h"

/// Saves the registers that a call must keep, and goes on where `next` stopped. `swapcontext` would make a
/// system call each time.
extern "C" void stand_in_switch(void** own, void* next);
__asm__(R"(.pushsection .text
stand_in_switch:
  .irp name, rbp, rbx, r12, r13, r14, r15
  push %\name
  .endr
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  .irp name, r15, r14, r13, r12, rbx, rbp
  pop %\name
  .endr
  ret
.popsection)");

namespace metal_stand_in {
namespace {

constexpr int most_threads = 1024;
/// Not a power of two, which would put every stack in the same lines of the cache.
constexpr std::size_t stack_bytes = (2 << 20) + 320;

enum class Stop : std::uint8_t { barrier, exchange, end };

struct Offer {
  std::uint32_t word;
  std::array<float, 2> left, right;
};
using Offers = std::array<Offer, simd_width>;

/// The stand-in's lock lets one threadgroup run at a time.
struct {
  Entry* entry;
  const void* buffer;
  void* memory;
  std::uint32_t id;
  int current;
  void* scheduler;
  std::array<void*, most_threads> fibers;
  std::array<Stop, most_threads> stops;
  Offers offered, agreed;
} group;

int lane() { return group.current % simd_width; }

void stop_at(Stop stop) {
  group.stops[group.current] = stop;
  stand_in_switch(&group.fibers[group.current], group.scheduler);
}

void run_thread() {
  group.entry(group.buffer, group.memory, group.id, group.current);
  stop_at(Stop::end);
}

const Offers& exchange(const Offer& offer) {
  group.offered[lane()] = offer;
  stop_at(Stop::exchange);
  return group.agreed;
}

Stop run_simd_group(int first, int end) {
  for (;;) {
    for (group.current = first; group.current < end; ++group.current)
      stand_in_switch(&group.scheduler, group.fibers[group.current]);
    const Stop stop = group.stops[first];
    require(std::count(&group.stops[first], group.stops.data() + end, stop) == end - first,
            "only some threads of a SIMD-group reached a barrier or a shuffle");
    if (stop != Stop::exchange) return stop;
    group.agreed = group.offered;
  }
}

/// Row * 8 + column. Each quad of threads holds two rows of four columns.
int place_of(int lane, int element) {
  const int quad = lane / 4;
  const int row = quad / 4 * 4 + quad % 2 * 2 + lane % 4 / 2;
  const int column = quad / 2 % 2 * 4 + lane % 2 * 2 + element;
  return settings().apple_layout ? row * 8 + column : column * 8 + row;
}

}  // namespace

void run_threadgroup(Entry* entry, const void* buffer, void* threadgroup_memory, std::uint32_t id,
                     int threads) {
  static auto* const stacks =
      static_cast<char*>(mmap(nullptr, most_threads * stack_bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  require(stacks != MAP_FAILED, "there is no memory for the threads' stacks");
  group.entry = entry;
  group.buffer = buffer;
  group.memory = threadgroup_memory;
  group.id = id;
  for (int thread = 0; thread < threads; ++thread) {
    // Six saved registers, and then where to return to, at a multiple of 16 bytes.
    void** top = reinterpret_cast<void**>(stacks + (thread + 1) * stack_bytes);
    top[-2] = reinterpret_cast<void*>(run_thread);
    group.fibers[thread] = top - 8;
  }
  for (Stop stop = Stop::barrier; stop != Stop::end;) {
    stop = run_simd_group(0, std::min(simd_width, threads));
    for (int first = simd_width; first < threads; first += simd_width) {
      require(run_simd_group(first, std::min(first + simd_width, threads)) == stop,
              "only some SIMD-groups reached a barrier");
    }
  }
}

STAND_IN_EXPORT void stand_in_barrier() { stop_at(Stop::barrier); }

STAND_IN_EXPORT std::uint32_t stand_in_shuffle_xor(std::uint32_t value, std::uint32_t mask) {
  const Offers& offers = exchange({.word = value});
  return offers.at(lane() ^ mask).word;
}

STAND_IN_EXPORT int stand_in_matrix_place(int element) { return place_of(lane(), element); }

STAND_IN_EXPORT void stand_in_multiply(float* sum, const float* left, const float* right) {
  static std::array<float, 64> a;
  static std::array<float, 64> b;
  const Offers& offers = exchange({.left = {left[0], left[1]}, .right = {right[0], right[1]}});
  // Lane 0 is the first to go on.
  for (int at = 0; lane() == 0 && at < 64; ++at) {
    a[place_of(at / 2, at % 2)] = offers[at / 2].left[at % 2];
    b[place_of(at / 2, at % 2)] = offers[at / 2].right[at % 2];
  }
  for (const int element : {0, 1}) {
    const int place = place_of(lane(), element);
    for (int k = 0; k < 8; ++k) sum[element] += a[place / 8 * 8 + k] * b[k * 8 + place % 8];
  }
}

}  // namespace metal_stand_in
