#include "boundary.h"

namespace raddle::c {
namespace {

template <typename Kind>
bool is(const std::exception& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

raddle_status status_of(const std::exception& error) {
  return is<LinAlgError>(error)  ? RADDLE_ERROR_LINALG
         : is<ValueError>(error) ? RADDLE_ERROR_VALUE
         : is<TypeError>(error)  ? RADDLE_ERROR_TYPE
         : is<IndexError>(error) ? RADDLE_ERROR_INDEX
         : is<MemoryError>(error) || is<std::bad_alloc>(error) || is<std::length_error>(error)
             ? RADDLE_ERROR_MEMORY
         : is<FileError>(error)   ? RADDLE_ERROR_FILE
         : is<DeviceError>(error) ? RADDLE_ERROR_DEVICE
                                  : RADDLE_ERROR_INTERNAL;
}

void keep_message(const char* function, const char* message) noexcept {
  try {
    last_error().assign(function).append(": ").append(message);
  } catch (const std::bad_alloc&) {
    last_error().clear();
  }
}

}  // namespace

std::string& last_error() {
  thread_local std::string message;
  return message;
}

raddle_status note_failure(const char* function) noexcept {
  try {
    throw;
  } catch (const std::exception& error) {
    keep_message(function, error.what());
    return status_of(error);
  } catch (...) {
    keep_message(function, "an unknown exception.");
    return RADDLE_ERROR_INTERNAL;
  }
}

void refuse_null() { throw ValueError("a pointer that is needed is NULL."); }

std::size_t checked(std::int64_t index, std::size_t count, const char* what) {
  if (index >= 0 && static_cast<std::size_t>(index) < count) return index;
  throw ValueError(std::to_string(index) + " is not the number of " + what + ".");
}

std::size_t checked_count(std::int64_t count) {
  if (count < 0) throw ValueError("a count cannot be " + std::to_string(count) + ".");
  return count;
}

Shape shape_from(const std::int64_t* sizes, int count) {
  if (checked_count(count) > 2 * max_rank) throw ValueError(std::to_string(count) + " axes are too many.");
  return count == 0 ? Shape() : Shape(std::span(&at(sizes), count));
}

Axes axes_from(const std::int64_t* axes, int count) {
  return axes != nullptr ? Axes(shape_from(axes, count)) : Axes();
}

std::vector<Tensor> tensors_from(const raddle_tensor* const* handles, std::int64_t count) {
  std::vector<Tensor> tensors(checked_count(count));
  for (std::int64_t i = 0; i < count; ++i) tensors[i] = in((&at(handles))[i]);
  return tensors;
}

}  // namespace raddle::c
