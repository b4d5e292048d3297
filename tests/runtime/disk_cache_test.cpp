#include "runtime/disk_cache.h"

#include <unistd.h>

#include <fstream>
#include <thread>

#include "fusion/engine_testing.h"
#include "runtime/stored_entries.h"

namespace raddle::runtime {
namespace {

namespace fs = std::filesystem;

class DiskCache : public EngineTest {
 protected:
  fs::path path_of(const Digest& key) const { return folder_ / (std::string(to_hex(key)) + ".raddle"); }

  fs::path folder_ = use_fresh_cache() / "v1";
  Digest key_ = digest_of("key");
};

TEST_F(DiskCache, CompilesEachSourceAndToolchainOnce) {
  const std::string binary("a\0\xff\n", 4);
  const std::int64_t before = stats().kernels_compiled;
  for (const char* toolchain : {"old", "old", "new"}) {
    EXPECT_EQ(cached_binary({"target", toolchain}, "name", "source", [&] { return std::string(binary); }),
              binary);
  }
  EXPECT_EQ(stats().kernels_compiled - before, 2);
}

TEST_F(DiskCache, IgnoresADamagedOrTruncatedEntry) {
  write_cache_entry(key_, "payload");
  const std::uintmax_t size = fs::file_size(path_of(key_));
  for (std::uintmax_t place = 0; place < size; ++place) {
    std::fstream file(path_of(key_), std::ios::in | std::ios::out | std::ios::binary);
    const auto offset = static_cast<std::streamoff>(place);
    const int byte = file.seekg(offset).get();
    file.seekp(offset).put(static_cast<char>(byte ^ 1)).flush();
    EXPECT_EQ(read_cache_entry(key_), std::nullopt) << place;

    write_cache_entry(key_, "payload");
    fs::resize_file(path_of(key_), place);
    EXPECT_EQ(read_cache_entry(key_), std::nullopt) << place;

    write_cache_entry(key_, "payload");
    EXPECT_EQ(read_cache_entry(key_), "payload");
  }
}

TEST_F(DiskCache, IgnoresAnotherKeysEntry) {
  const Digest other = digest_of("other");
  write_cache_entry(key_, "payload");
  fs::copy_file(path_of(key_), path_of(other));
  EXPECT_EQ(read_cache_entry(other), std::nullopt);
}

TEST_F(DiskCache, DistrustsAFolderThatOthersCanWriteTo) {
  write_cache_entry(key_, "payload");
  fs::permissions(folder_, fs::perms::group_write, fs::perm_options::add);
  EXPECT_EQ(read_cache_entry(key_), std::nullopt);
  write_cache_entry(key_, "changed");
  fs::permissions(folder_, fs::perms::owner_all);
  EXPECT_EQ(read_cache_entry(key_), "payload");
}

TEST_F(DiskCache, StillReadsAReadOnlyFolder) {
  if (geteuid() == 0) GTEST_SKIP() << "Permissions do not stop root.";
  write_cache_entry(key_, "payload");
  fs::permissions(folder_, fs::perms::owner_write, fs::perm_options::remove);
  write_cache_entry(key_, "changed");
  EXPECT_EQ(read_cache_entry(key_), "payload");
  fs::permissions(folder_, fs::perms::owner_all);
}

TEST_F(DiskCache, WorksWithNowhereToWrite) {
  write_cache_entry(key_, "payload");
  for (const std::string& place : {std::string(), path_of(key_).string()}) {
    set_cache_dir(place);
    EXPECT_EQ(cached_binary({"target"}, "name", "source", [] { return std::string("binary"); }), "binary");
    EXPECT_EQ(read_cache_entry(key_), std::nullopt);
  }
}

TEST_F(DiskCache, ConcurrentWritersPublishWholeEntries) {
  std::vector<std::thread> writers;
  for (const char letter : {'a', 'b', 'c', 'd'}) {
    writers.emplace_back([&, letter] {
      for (int i = 0; i < 30; ++i) {
        write_cache_entry(key_, std::string(50000, letter));
        const std::string entry = read_cache_entry(key_).value_or("missing");
        EXPECT_TRUE(entry == std::string(50000, entry[0]));
      }
    });
  }
  for (std::thread& writer : writers) writer.join();
  EXPECT_EQ(std::distance(fs::directory_iterator(folder_), {}), 1);
}

}  // namespace
}  // namespace raddle::runtime
