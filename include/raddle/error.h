#pragma once

#include <stdexcept>

#include "raddle/export.h"

namespace raddle {

/// The base of everything that Raddle throws. The message starts with the operation's name.
class RADDLE_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An argument has the wrong shape, device or value.
class RADDLE_API ValueError : public Error {
 public:
  using Error::Error;
};

/// A matrix is singular or not positive definite, or its decomposition did not converge.
class RADDLE_API LinAlgError : public ValueError {
 public:
  using ValueError::ValueError;
};

/// An operation does not take this dtype.
class RADDLE_API TypeError : public Error {
 public:
  using Error::Error;
};

/// An index or an axis is out of range.
class RADDLE_API IndexError : public Error {
 public:
  using Error::Error;
};

/// The device has too little free memory, or a tensor is larger than its largest buffer.
class RADDLE_API MemoryError : public Error {
 public:
  using Error::Error;
};

/// A file is missing, unreadable or malformed.
class RADDLE_API FileError : public Error {
 public:
  using Error::Error;
};

/// A device is unavailable, or its driver or compiler failed.
class RADDLE_API DeviceError : public Error {
 public:
  using Error::Error;
};

/// A mistake in one of the caller's own kernels. The message has its file and line.
class RADDLE_API KernelError : public Error {
 public:
  using Error::Error;
};

/// The work behind a tensor was cancelled.
class RADDLE_API CancelledError : public Error {
 public:
  using Error::Error;
};

/// The interruption check ended a wait. The work is still queued or running, and nothing is lost.
class RADDLE_API InterruptedError : public Error {
 public:
  using Error::Error;
};

/// A fault in Raddle itself, not in the call.
class RADDLE_API InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace raddle
