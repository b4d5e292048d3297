#pragma once

#include <optional>
#include <string>
#include <vector>

namespace raddle::runtime {

/// A library that is opened at run time with local symbols, and stays open.
class SharedLibrary {
 public:
  enum Resolution : bool { resolves_lazily, resolves_now };

  /// The first of `candidates` that opens.
  static std::optional<SharedLibrary> open(const std::vector<std::string>& candidates,
                                           Resolution resolution = resolves_lazily);
  /// The first of `candidates` that the process has loaded already.
  static std::optional<SharedLibrary> find_loaded(const std::vector<std::string>& candidates);
  /// The program, and the libraries whose symbols all may see.
  static SharedLibrary program();
  /// That very file, with every symbol that it needs resolved. Throws FileError with the cause alone.
  static SharedLibrary open_file(const std::string& path);
  /// For one that turned out to be of no use, and of which nothing is in use.
  void close();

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

/// Where CUDA's libraries may be, each with a final slash. The empty one comes first: a bare name also finds
/// a copy that the process has loaded already, such as PyTorch's.
std::vector<std::string> cuda_toolkit_folders();

/// The file of the loaded library that holds `address`; empty if there is none.
std::string library_file_at(const void* address);

/// Builds of LLVM by GCC, as conda's are, share some tables with the first such build in the process, however
/// they are opened, and then miscompile. If that has befallen the LLVM in or behind `library`, this is the
/// file of the first one. Otherwise it is empty.
std::string rival_llvm_of(const SharedLibrary& library);

}  // namespace raddle::runtime
