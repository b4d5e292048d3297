// Compares our declarations of Vulkan's ABI with the real header's.

#include <gtest/gtest.h>

#if RADDLE_WITH_VULKAN && defined(RADDLE_HAS_NEW_VULKAN_HEADERS)

#include <vector>

#include "runtime/vulkan/abi.h"
#include "runtime/vulkan_abi_members.h"

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

namespace {

namespace own = raddle::runtime::vulkan;

struct Pair {
  const char* name;
  std::uint64_t ours;
  std::uint64_t theirs;
};

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-sizeof-expression)
template <typename Result, typename... Parameters>
auto shape_of(Result (* /*function*/)(Parameters...)) {
  return std::vector<std::size_t>{std::is_void_v<Result>,
                                  (2 * sizeof(Parameters) + std::is_pointer_v<Parameters>)...};
}

TEST(VulkanAbi, NumbersMatch) {
#define RADDLE_PAIR(name, value) {#name, static_cast<std::uint64_t>(value), static_cast<std::uint64_t>(name)},
  static constexpr Pair pairs[] = {RADDLE_VULKAN_NUMBERS(RADDLE_PAIR)};
  for (const Pair& pair : pairs) EXPECT_EQ(pair.ours, pair.theirs) << pair.name;
}

TEST(VulkanAbi, StructuresMatch) {
  const auto compare = [](const char* structure, std::initializer_list<Pair> pairs) {
    for (const Pair& pair : pairs) EXPECT_EQ(pair.ours, pair.theirs) << structure << ' ' << pair.name;
  };
  // clang-format off
#define RADDLE_BEGIN(name) { using Ours = own::name; using Theirs = name; compare(#name, {{"size", sizeof(Ours), sizeof(Theirs)},
#define RADDLE_MEMBER(name) {#name, offsetof(Ours, name), offsetof(Theirs, name)}, {#name, sizeof(Ours::name), sizeof(Theirs::name)},
#define RADDLE_END() }); }
  // clang-format on
  RADDLE_VULKAN_MEMBERS(RADDLE_BEGIN, RADDLE_MEMBER, RADDLE_END)
}
// NOLINTEND(bugprone-macro-parentheses, bugprone-sizeof-expression)

TEST(VulkanAbi, FunctionsMatch) {
  const auto compare = [](const char* name, const std::vector<std::size_t>& ours,
                          const std::vector<std::size_t>& theirs) { EXPECT_EQ(ours, theirs) << name; };
#define RADDLE_COMPARE(name) compare(#name, shape_of(own::PFN_##name()), shape_of(PFN_##name()));
  RADDLE_VULKAN_GLOBAL_FUNCTIONS(RADDLE_COMPARE)
  RADDLE_VULKAN_INSTANCE_FUNCTIONS(RADDLE_COMPARE)
  RADDLE_VULKAN_DEVICE_FUNCTIONS(RADDLE_COMPARE)
}

}  // namespace

#elif RADDLE_WITH_VULKAN

TEST(VulkanAbi, Matches) { GTEST_SKIP() << "the vulkan_core.h of environment.yml was not found."; }

#endif
