#pragma once

#include <string>
#include <vector>

#include "ir/ir.h"
#include "raddle/outside_runtime.h"

namespace raddle::runtime::outside {

/// A finalized kernel in the published form, which stays the same as the IR changes.
class PublishedKernel {
 public:
  /// Throws DeviceError for an instruction that the form lacks.
  explicit PublishedKernel(const ir::Kernel& kernel);
  PublishedKernel(const PublishedKernel&) = delete;
  PublishedKernel& operator=(const PublishedKernel&) = delete;

  const raddle_kernel* get() const { return &kernel_; }
  /// Differs for any two kernels.
  std::string fingerprint() const;

 private:
  std::string name_;
  std::vector<raddle_memory> memories_;
  std::vector<raddle_instruction> instructions_;
  raddle_kernel kernel_;
};

}  // namespace raddle::runtime::outside
