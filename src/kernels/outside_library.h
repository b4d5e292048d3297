#pragma once

#include "kernels/variant.h"

namespace raddle::kernels {

/// A library that the caller has loaded, whose kernels compete with Raddle's own in autotune.
class OutsideLibrary {
 public:
  virtual ~OutsideLibrary() = default;

  /// The runtime whose devices it serves.
  virtual std::string_view runtime_name() const = 0;
  /// Null if it has nothing for a classified problem. The variant's name tells the library's version.
  virtual std::unique_ptr<Variant> offer(const Problem& problem) const = 0;
};

/// Takes the place of any other for its runtime. It must never be destroyed.
void enlist(const OutsideLibrary& library);
/// Null if the runtime has none.
const OutsideLibrary* enlisted_for(std::string_view runtime_name);
/// Counts the calls of `enlist`, each of which outdates the choices that were made before.
std::uint64_t enlistments();

}  // namespace raddle::kernels
