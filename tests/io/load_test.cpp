#include <gtest/gtest.h>
#include <raddle/raddle.h>
#include <sys/stat.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <latch>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace raddle {
namespace {

namespace fs = std::filesystem;

template <typename T>
std::string bytes_of(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

/// The data starts `misalignment` bytes past a multiple of 8.
std::string safetensors(std::string header, const std::string& data, std::size_t misalignment = 0) {
  while (header.size() % 8 != misalignment) header += ' ';
  return bytes_of<std::uint64_t>({header.size()}) + header + data;
}

std::string entry(const std::string& name, const std::string& dtype, const std::string& shape,
                  const std::string& offsets) {
  return '"' + name + R"(":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" + offsets +
         "}";
}

/// A file with `[1.5, -2]` under `name`.
std::string pair_file(const std::string& name, std::size_t misalignment = 0) {
  return safetensors("{" + entry(name, "F32", "[2]", "[0,8]") + "}", bytes_of<float>({1.5, -2}),
                     misalignment);
}

void expect_pair(const Tensor& tensor) {
  EXPECT_EQ(tensor.to_vector<float>(), (std::vector<float>{1.5, -2}));
}

class Load : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "raddle-load-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
  }
  void TearDown() override { fs::remove_all(folder_); }

  fs::path write(const std::string& name, const std::string& content) const {
    fs::path path = folder_ / name;
    fs::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << content;
    return path;
  }

  static void expect_refusal(const fs::path& path, const std::string& file, const std::string& cause) {
    try {
      load(path, Device::cpu());
      ADD_FAILURE() << "loaded, but expected: " << cause;
    } catch (const FileError& error) {
      const std::string message = error.what();
      EXPECT_NE(message.find(file), std::string::npos) << message;
      EXPECT_NE(message.find(cause), std::string::npos) << message;
      EXPECT_EQ(message.find('\n'), std::string::npos) << message;
    }
  }

  void expect_content_refused(const std::string& content, const std::string& cause) const {
    expect_refusal(write("bad.safetensors", content), "bad.safetensors", cause);
  }

  fs::path folder_;
};

TEST_F(Load, ReadsAlignedAndUnalignedDataOnEveryDevice) {
  for (const Device device : devices()) {
    for (std::size_t misalignment = 0; misalignment < 8; ++misalignment) {
      const Tensor x = load(write("a.safetensors", pair_file("x", misalignment)), device).at("x");
      EXPECT_EQ(x.device(), device);
      expect_pair(x);
      EXPECT_EQ(sum(x * 2).item<float>(), -1);
    }
  }
}

TEST_F(Load, ThreadsShareTheFirstUseOfUnalignedData) {
  const Tensor x = load(write("a.safetensors", pair_file("x", 1)), Device::cpu()).at("x");
  std::latch start(4);
  std::array<std::thread, 4> threads;
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      start.arrive_and_wait();
      expect_pair(x);
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_F(Load, ReadsEmptyAndZeroDimensionalTensors) {
  const std::string header = R"({"__metadata__":{"note":"[[{\"["},)" + entry("scalar", "I64", "[]", "[0,8]") +
                             "," + entry("before", "F16", "[0,3]", "[0,0]") + "," +
                             entry("after", "BOOL", "[0]", "[8,8]") + "}";
  const auto tensors = load(write("a.safetensors", safetensors(header, bytes_of<std::int64_t>({-7}))));
  EXPECT_EQ(tensors.size(), 3U);
  EXPECT_EQ(tensors.at("scalar").ndim(), 0);
  EXPECT_EQ(tensors.at("scalar").item<std::int64_t>(), -7);
  EXPECT_EQ(tensors.at("before").shape(), (Shape{0, 3}));
  EXPECT_EQ(tensors.at("after").dtype(), bool_);
  EXPECT_TRUE(load(write("none.safetensors", safetensors("{}", ""))).empty());
}

TEST_F(Load, MapsTheFileAndNeverWritesIt) {
  const fs::path path = write("a.safetensors", pair_file("x"));
  const std::int64_t before = stats().bytes_in_use;
  Tensor x = load(path, Device::cpu()).at("x");
  EXPECT_LE(stats().bytes_in_use, before);
  EXPECT_TRUE(export_memory(x).read_only);
  EXPECT_THROW(eval_into(x + 1, x), ValueError);
  write_slice(x, {0}, 9);
  EXPECT_EQ(x.to_vector<float>(), (std::vector<float>{9, -2}));
  expect_pair(load(path, Device::cpu()).at("x"));
}

TEST_F(Load, ATensorOutlivesItsNeighboursAndItsFile) {
  const std::string header =
      "{" + entry("a", "F32", "[1]", "[0,4]") + "," + entry("b", "F32", "[2]", "[4,12]") + "}";
  const fs::path path = write("a.safetensors", safetensors(header, bytes_of<float>({0, 1.5, -2})));
  const Tensor pending = load(path, Device::cpu()).at("b") + 0;
  fs::remove(path);
  expect_pair(pending);
}

TEST_F(Load, AHeaderLengthMayLookLikeAnotherFormat) {
  for (const std::size_t length : {std::size_t{'<'}, std::size_t{0x280}}) {
    std::string header = "{" + entry("x", "F32", "[2]", "[0,8]") + "}";
    header.resize(length, ' ');
    expect_pair(
        load(write("a.safetensors", safetensors(header, bytes_of<float>({1.5, -2}), length % 8))).at("x"));
  }
}

TEST_F(Load, NamesEveryCutOfAFile) {
  const std::string whole = pair_file("x");
  expect_content_refused("", "empty");
  for (std::size_t size = 1; size < whole.size(); ++size)
    expect_content_refused(whole.substr(0, size), "cut off");
}

TEST_F(Load, NamesOtherFormats) {
  expect_content_refused("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n", "Git LFS");
  expect_content_refused("\n<!DOCTYPE html><html></html>", "HTML");
  expect_content_refused("PK\x03\x04 archive/data.pkl", "pickle");
  expect_content_refused("\x80\x02\x8a\x0al\xfc\x9c F", "pickle");
  expect_content_refused("GGUF\x03 and more", "GGUF");
  expect_content_refused("Entry not found", "not a safetensors file");
  expect_content_refused(std::string(64, '\xFF'), "not a safetensors file");
  expect_content_refused(std::string(64, '\0'), "starts with zeros");
}

TEST_F(Load, RefusesBadHeaders) {
  const auto refused = [&](const std::string& entries, const std::string& cause) {
    expect_content_refused(safetensors("{" + entries + "}", std::string(8, '\2')), cause);
  };
  std::string many_axes = "[2";
  for (int axis = 0; axis < max_rank; ++axis) many_axes += ",1";

  expect_content_refused(safetensors("[]", ""), "not a JSON object");
  refused("x", "not valid JSON");
  refused("\"\xFF\":1", "not valid JSON");
  refused(R"("x":1e999)", "out of range");
  refused(R"("x":)" + std::string(100000, '['), "nests");
  refused(R"("line\nbreak":3)", "has no dtype");
  refused(entry("x", "F128", "[2]", "[0,8]"), "unsupported dtype \"F128\"");
  for (const char* shape : {"[-2]", "[2.0]", "2", "[[2]]", "[18446744073709551615]"}) {
    refused(entry("x", "F32", shape, "[0,8]"), "needs a shape");
  }
  refused(entry("x", "F32", many_axes + "]", "[0,8]"), "needs a shape");
  refused(entry("x", "F32", "[4611686018427387906]", "[0,8]"), "too large");
  refused(entry("x", "F32", "[4294967296,4294967296,0]", "[0,0]"), "too large");
  for (const char* offsets : {"[8,0]", "[8]", "[-8,0]", "null"}) {
    refused(entry("x", "F32", "[2]", offsets), "data_offsets");
  }
  refused(entry("x", "F32", "[3]", "[0,8]"), "needs 12");
  refused(entry("x", "F32", "[2]", "[0,8]") + "," + entry("y", "F32", "[1]", "[4,8]"), "overlaps");
  refused(entry("x", "F32", "[1]", "[4,8]"), "belong to no tensor");
  refused(entry("x", "F32", "[0]", "[9223372036854775807,9223372036854775807]"), "belong to no tensor");
  refused(entry("x", "F32", "[1]", "[0,4]"), "4 bytes follow");
  refused(entry("x", "BOOL", "[8]", "[0,8]"), "0 or 1");
}

TEST_F(Load, ADamagedHeaderLoadsOrThrowsFileError) {
  std::mt19937 generator(1);
  int refusals = 0;
  for (int trial = 0; trial < 500; ++trial) {
    std::string content = pair_file("x");
    content[generator() % content.size()] = static_cast<char>(generator());
    try {
      for (const auto& [name, tensor] : load(write("a.safetensors", content), Device::cpu())) {
        EXPECT_EQ(tensor.size() * size_of(tensor.dtype()), 8) << name;
      }
    } catch (const FileError&) {
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 250);
}

TEST_F(Load, RefusesWhatIsNotAFile) {
  expect_refusal(folder_ / "absent", "absent", "No such file");
  expect_refusal("", "\"\"", "not a file's name");
  ASSERT_EQ(mkfifo((folder_ / "pipe").c_str(), S_IRWXU), 0);
  expect_refusal(folder_ / "pipe", "pipe", "not a regular file");
  fs::create_symlink("gone", folder_ / "model.safetensors");
  expect_refusal(folder_, "model.safetensors", "symbolic link");
}

TEST_F(Load, FollowsAnIndexWithAByteOrderMarkThroughSymbolicLinks) {
  write("blobs/1", pair_file("x"));
  write("blobs/2", pair_file("y"));
  write("blobs/3", "\xEF\xBB\xBF{\"weight_map\":\r\n{\"x\":\"a.safetensors\",\"y\":\"b.safetensors\"}}");
  const fs::path snapshot = folder_ / "snapshot";
  fs::create_directory(snapshot);
  fs::create_symlink("../blobs/1", snapshot / "a.safetensors");
  fs::create_symlink("../blobs/2", snapshot / "b.safetensors");
  fs::create_symlink("../blobs/3", snapshot / "model.safetensors.index.json");
  for (const fs::path& path : {snapshot, snapshot / "model.safetensors.index.json"}) {
    const auto tensors = load(path);
    expect_pair(tensors.at("x"));
    expect_pair(tensors.at("y"));
  }
}

TEST_F(Load, RefusesBadIndexes) {
  const fs::path outside = write("outside.safetensors", pair_file("x"));
  write("model/other.safetensors", pair_file("y"));
  const auto index_to = [&](const std::string& shard) {
    return write("model/a.index.json", R"({"weight_map":{"x":")" + shard + "\"}}");
  };
  for (const std::string& shard : std::vector<std::string>{
           "../outside.safetensors", "a/../../outside.safetensors", outside, "", "a\\u0000"}) {
    expect_refusal(index_to(shard), "a.index.json", "inside the index's folder");
  }
  expect_refusal(index_to("absent.safetensors"), "absent.safetensors", "No such file");
  expect_refusal(index_to("other.safetensors"), "other.safetensors", "lacks tensor \"x\"");
  expect_refusal(write("b.json", R"({"weight_map":{"x":)"), "b.json", "cut off");
  expect_refusal(write("b.json", "[]"), "b.json", "weight_map");
  expect_refusal(write("b.json", "<html>"), "b.json", "HTML");
}

TEST_F(Load, FindsAFoldersCheckpointOrSaysWhyNot) {
  expect_refusal(folder_, folder_, "no model.safetensors");
  write("pytorch_model.bin", "PK");
  expect_refusal(folder_, "pytorch_model.bin", "pickle");
  write("._a.safetensors", "resource fork");
  write("a.safetensors", pair_file("a"));
  expect_pair(load(folder_).at("a"));
  write("b.safetensors", pair_file("b"));
  expect_refusal(folder_, "b.safetensors", "several checkpoints");
  write("model.safetensors", pair_file("usual"));
  expect_pair(load(folder_).at("usual"));
  write("part/model-00001-of-00002.safetensors", pair_file("x"));
  expect_refusal(folder_ / "part", "model-00001-of-00002.safetensors", "index.json");
}

}  // namespace
}  // namespace raddle
