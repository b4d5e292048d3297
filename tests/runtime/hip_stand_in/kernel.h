#pragma once

// What a compiled kernel and the stand-in runtime know of each other. It includes nothing, since every kernel
// starts with it.

struct Workgroup {
  unsigned group;
  unsigned thread;  ///< The one that is running.
  void (*barrier)();
  /// Publishes a lane's registers, waits for the rest of its wave, and returns those of all its lanes.
  const unsigned char* (*publish)(const void* registers, unsigned bytes);
  /// Ends the launch with a fault.
  void (*fault)(const char* reason);
};

/// From one lane's published registers to the next one's.
inline constexpr unsigned published_bytes = 64;

struct StandInKernel {
  const char* name;
  void (*run_thread)(const void* arguments, long long first_group);
  unsigned argument_bytes;
  unsigned threads;
  unsigned wave_size;
  unsigned char* shared;
  unsigned shared_bytes;
  const Workgroup** workgroup;  ///< The runtime sets this.
};
