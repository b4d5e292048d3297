#pragma once

// For comparing hand-written declarations with a vendor's header. Each test that includes it has its own map.

namespace raddle::runtime::driver {
namespace {

/// The toolkit's spelling of one of our types.
template <typename T>
struct Toolkit {
  using Type = T;
};
template <typename T>
using ToolkitType = typename Toolkit<T>::Type;
template <typename T>
struct Toolkit<T*> {
  using Type = ToolkitType<T>*;
};
template <typename T>
struct Toolkit<const T> {
  using Type = const ToolkitType<T>;
};
template <typename Returned, typename... Parameters>
struct Toolkit<Returned(Parameters...)> {
  using Type = ToolkitType<Returned>(ToolkitType<Parameters>...);
};

#define RADDLE_STANDS_FOR(ours, theirs)          \
  template <>                                    \
  struct Toolkit<ours> {                         \
    using Type = theirs;                         \
    static_assert(sizeof(ours) == sizeof(Type)); \
  }

}  // namespace
}  // namespace raddle::runtime::driver
