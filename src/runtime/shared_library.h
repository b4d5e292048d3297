#pragma once

#include <optional>
#include <string>
#include <vector>

namespace raddle::runtime {

/// A library that is opened at run time with local symbols, and never closed.
class SharedLibrary {
 public:
  /// The first of `candidates` that opens.
  static std::optional<SharedLibrary> open(const std::vector<std::string>& candidates);

  const std::string& name() const { return name_; }
  /// Null if the library lacks it.
  void* find(const char* symbol) const;

  /// Throws DeviceError if the library lacks it.
  template <typename Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(require(symbol));
  }

 private:
  SharedLibrary(void* handle, std::string name) : handle_(handle), name_(std::move(name)) {}
  void* require(const char* symbol) const;

  void* handle_;
  std::string name_;
};

}  // namespace raddle::runtime
