#include "waves.h"

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

namespace stand_in {
namespace {

enum class Stop { exchange, barrier, end };

/// For `__builtin_setjmp`, which unlike `swapcontext` makes no system call.
using Place = std::array<void*, 5>;

struct Thread {
  Place place;
  Stop stop;
  unsigned exchanges;
  char* stack;
};

constexpr unsigned widest_wave = 64;

std::array<Thread, 1024> threads;
Place scheduler;
/// Two sets take turns, since a lane may publish again before its neighbours have read.
alignas(64) std::array<std::array<unsigned char, widest_wave * published_bytes>, 2> published;
Workgroup workgroup;
const StandInKernel* running;
const void* running_arguments;
long long running_first_group;
const char* failure;

[[gnu::noinline]] void jump_to(Place& place) { __builtin_longjmp(place.data(), 1); }

[[gnu::noinline]] void switch_place(Place& from, Place& to) {
  if (__builtin_setjmp(from.data()) == 0) jump_to(to);
}

void stop_at(Stop stop) {
  threads[workgroup.thread].stop = stop;
  switch_place(threads[workgroup.thread].place, scheduler);
}

const unsigned char* publish(const void* registers, unsigned bytes) {
  unsigned char* wave = published[threads[workgroup.thread].exchanges++ % 2].data();
  std::memcpy(wave + workgroup.thread % running->wave_size * published_bytes, registers, bytes);
  stop_at(Stop::exchange);
  return wave;
}

void run_kernels() {
  while (true) {
    running->run_thread(running_arguments, running_first_group);
    stop_at(Stop::end);
  }
}

[[gnu::noinline]] void start(Thread& thread) {
  constexpr std::size_t stack_bytes = 1 << 20;
  static ucontext_t context;
  thread.stack = static_cast<char*>(std::malloc(stack_bytes));
  getcontext(&context);
  context.uc_stack = {.ss_sp = thread.stack, .ss_size = stack_bytes};
  makecontext(&context, run_kernels, 0);
  if (__builtin_setjmp(scheduler.data()) == 0) setcontext(&context);
}

/// Up to the wave's next barrier or its end.
Stop run_wave(unsigned first, unsigned stop) {
  do {
    for (workgroup.thread = first; workgroup.thread < stop; ++workgroup.thread) {
      Thread& thread = threads[workgroup.thread];
      thread.stack == nullptr ? start(thread) : switch_place(scheduler, thread.place);
      if (thread.stop != threads[first].stop) failure = "the lanes of a wave parted ways";
    }
  } while (threads[first].stop == Stop::exchange && failure == nullptr);
  return threads[first].stop;
}

}  // namespace

const char* run_workgroup(const StandInKernel& kernel, const void* arguments, long long first_group,
                          unsigned group) {
  // Threads that were left halfway cannot run another kernel.
  if (failure != nullptr) return failure;
  workgroup = {.group = group,
               .barrier = [] { stop_at(Stop::barrier); },
               .publish = publish,
               .fault = [](const char* reason) { failure = reason; }};
  *kernel.workgroup = &workgroup;
  running = &kernel;
  running_arguments = arguments;
  running_first_group = first_group;
  std::memset(kernel.shared, 0xff, kernel.shared_bytes);
  for (unsigned thread = 0; thread < kernel.threads; ++thread) threads[thread].exchanges = 0;
  do {
    for (unsigned first = 0; first < kernel.threads && failure == nullptr; first += kernel.wave_size) {
      const Stop stop = run_wave(first, std::min(first + kernel.wave_size, kernel.threads));
      if (stop != threads[0].stop) failure = "a wave missed a barrier";
    }
  } while (threads[0].stop != Stop::end && failure == nullptr);
  return failure;
}

}  // namespace stand_in
