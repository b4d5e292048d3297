#include <raddle/cache.h>
#include <raddle/settings.h>

#include "output.h"

namespace raddle::cli {
namespace {

Json as_json(const CacheInfo& info) {
  return {{"folder", cache_dir()},
          {"entries", info.entries},
          {"bytes", info.bytes},
          {"limit_bytes", info.limit_bytes},
          {"problem", info.problem}};
}

void describe(const CacheInfo& info) {
  std::printf("%s: %jd entries, %.1f of at most %.0f MiB\n", cache_dir().c_str(), std::intmax_t{info.entries},
              mebibytes(info.bytes), mebibytes(info.limit_bytes));
  if (!info.problem.empty()) std::printf("Nothing new is kept, since %s\n", info.problem.c_str());
}

}  // namespace

int show_cache(Style style) {
  style.json ? print(as_json(cache_info())) : describe(cache_info());
  return 0;
}

int prune_cache(Style style, std::int64_t max_bytes) {
  const CacheInfo before = cache_info();
  const CacheInfo after = raddle::prune_cache(max_bytes);
  const std::int64_t removed = std::max<std::int64_t>(before.entries - after.entries, 0);
  if (style.json) {
    Json result = as_json(after);
    result["removed_entries"] = removed;
    print(result);
  } else {
    std::printf("Removed %jd entries.\n", std::intmax_t{removed});
    describe(after);
  }
  return after.bytes > max_bytes && !after.problem.empty() ? 1 : 0;
}

}  // namespace raddle::cli
