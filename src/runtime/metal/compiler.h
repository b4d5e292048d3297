#pragma once

#include <string>

#include "runtime/metal/api.h"

namespace raddle::runtime::metal {

/// Turns MSL into pipeline states for one device.
///
/// Metal hands over no library that it made from source, so its front end sees every kernel again, behind a
/// cache of its own. The GPU's code goes to the disk cache as a binary archive.
class Compiler {
 public:
  /// `toolchain` names the GPU and the system's build.
  Compiler(Id device, std::string toolchain) : device_(device), toolchain_(std::move(toolchain)) {}

  Id device() const { return device_; }
  const std::string& toolchain() const { return toolchain_; }

  /// Needs a pool. `name` is for errors.
  Owned compile(const std::string& name, const std::string& source) const;

 private:
  Owned describe_pipeline(const std::string& name, const std::string& source) const;
  /// Null on failure. With no `url`, the archive is empty.
  Owned open_archive(Id url) const;
  /// Empty on failure.
  std::string archive(Id descriptor) const;
  /// Null on failure.
  Owned restore(Id descriptor, const std::string& archived) const;

  Id device_;
  std::string toolchain_;
};

}  // namespace raddle::runtime::metal
