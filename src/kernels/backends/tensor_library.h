#pragma once

#include <mutex>

#include "kernels/backends/tensor_api.h"
#include "kernels/backends/tensor_task.h"
#include "kernels/outside_library.h"
#include "runtime/shared_library.h"

namespace raddle::kernels::vendor {

/// What sets the two libraries apart.
struct Make {
  std::string_view title;
  std::string_view prefix;
  std::string_view runtime;
  std::size_t version_base;  ///< Of the three digits of its version number.
  bool exports_computes;
  /// hipTensor's kernels are instantiated for few modes and no batch, and some read the result to scale it by
  /// 0.
  bool is_limited;
};
inline constexpr Make cutensor = {"cuTENSOR", "cutensor", "cuda", 100, true, false};
inline constexpr Make hiptensor = {"hipTensor", "hiptensor", "hip", 1000, false, true};

class TensorLibrary final : public OutsideLibrary {
 public:
  /// Needs no GPU. Throws FileError with the cause alone.
  TensorLibrary(const Make& given, const std::string& file);

  std::string_view runtime_name() const override { return make.runtime; }
  std::unique_ptr<Variant> offer(const Problem& problem) const override;

  /// Empty if the library cannot take the problem.
  std::optional<Task> accept(const Problem& problem) const;
  /// For the current device, which is the backend's. Null if the library cannot work on it.
  Object handle_for(const runtime::Backend& backend) const;
  Compute compute_for(DType dtype) const;

  const Make& make;
  std::string path;
  std::string version;
  Functions api;

 private:
  void bind(const runtime::SharedLibrary& library);

  std::array<Compute, 2> exported_computes_ = {};  ///< Of 32 and of 64 bits.
  mutable std::mutex mutex_;
  mutable std::array<Object, runtime::max_devices> handles_ = {};
};

/// Runs the problems that the library accepts there, and any others of the key on Raddle's first choice.
std::unique_ptr<Variant> library_variant(const TensorLibrary& library);

}  // namespace raddle::kernels::vendor
