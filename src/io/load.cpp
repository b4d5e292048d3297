#include <algorithm>
#include <filesystem>
#include <memory>
#include <utility>

#include "core/files.h"
#include "fusion/operation_scope.h"
#include "io/mapped_file.h"
#include "io/npy.h"
#include "io/npz.h"
#include "io/safetensors.h"
#include "io/zip.h"
#include "raddle/io.h"

namespace raddle {
namespace io {
namespace {

namespace fs = std::filesystem;

/// Checked tensors, and the file that holds them.
struct Shard {
  std::shared_ptr<const MappedFile> file;
  std::vector<StoredTensor> tensors;
};

Shard open_shard(const fs::path& path) {
  auto file = std::make_shared<const MappedFile>(path.string());
  return {file, read_safetensors(*file)};
}

/// A safetensors header may have a length that reads as an archive's mark, but its high half is 0.
bool is_npz(std::string_view bytes) {
  using namespace std::string_view_literals;
  return looks_like_zip(bytes) && (bytes.size() < 9 || bytes.substr(4, 5) != "\0\0\0\0{"sv);
}

/// The index has the last word: a shard's other tensors are left out.
std::vector<Shard> open_index(const fs::path& path) {
  std::vector<Shard> shards;
  for (const auto& [shard_name, names] : read_shard_index(MappedFile(path.string()))) {
    Shard shard = open_shard(path.parent_path() / shard_name);
    std::map<std::string, StoredTensor> present;
    for (StoredTensor& tensor : std::exchange(shard.tensors, {})) present[tensor.name] = tensor;
    for (const std::string& name : names) {
      const auto found = present.find(name);
      if (found == present.end()) {
        refuse(shard.file->path(), "it lacks tensor {}, which {} puts there", quoted_name(name),
               path.filename().string());
      }
      shard.tensors.push_back(std::move(found->second));
    }
    shards.push_back(std::move(shard));
  }
  return shards;
}

/// The usual names first, in the order that transformers tries them; then the only index or the only file.
fs::path checkpoint_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator at(folder, error); !error && at != fs::directory_iterator();
       at.increment(error)) {
    // macOS leaves "._NAME" beside each file that it archives.
    if (std::string name = at->path().filename().string(); !name.starts_with('.')) names.push_back(name);
  }
  if (error) refuse(folder.string(), "{}", error.message());
  std::sort(names.begin(), names.end());

  for (const char* usual : {"model.safetensors", "model.safetensors.index.json"}) {
    if (std::binary_search(names.begin(), names.end(), usual)) return folder / usual;
  }
  const auto ending_in = [&](std::string_view suffix) {
    std::vector<std::string> matches = names;
    std::erase_if(matches,
                  [&](const std::string& name) { return !in_small_letters(name).ends_with(suffix); });
    return matches;
  };
  std::vector<std::string> candidates = ending_in(".safetensors.index.json");
  if (candidates.empty()) {
    candidates = ending_in(".safetensors");
    if (!candidates.empty() && candidates[0].find("-of-0") != std::string::npos) {
      refuse(folder.string(), "it has the shard {}, but no *.safetensors.index.json",
             quoted_name(candidates[0]));
    }
  }
  if (candidates.size() > 1) {
    refuse(folder.string(), "it has several checkpoints, such as {} and {}. Name one.",
           quoted_name(candidates[0]), quoted_name(candidates[1]));
  }
  if (!candidates.empty()) return folder / candidates[0];
  for (const char* suffix : {".bin", ".pt", ".pth"}) {
    if (const std::vector<std::string> pickles = ending_in(suffix); !pickles.empty()) {
      refuse(folder.string(), "it has no safetensors file. If {} is a PyTorch pickle, convert it.",
             quoted_name(pickles[0]));
    }
  }
  refuse(folder.string(), "it has no model.safetensors and no model.safetensors.index.json");
}

}  // namespace
}  // namespace io

std::map<std::string, Tensor> load(const std::string& path, Device device) {
  io::require_file_name(path);
  const fusion::OperationScope scope("load");
  std::error_code reported_on_opening;
  const std::filesystem::path file =
      std::filesystem::is_directory(path, reported_on_opening) ? io::checkpoint_in(path).string() : path;
  // Every shard is checked before any data is copied.
  std::vector<io::Shard> shards;
  if (extension_of(file.string()) == ".json") {
    shards = io::open_index(file);
  } else {
    const auto mapped = std::make_shared<const io::MappedFile>(file.string());
    if (io::is_npz(mapped->bytes())) return io::load_npz(mapped, device);
    shards = {{mapped, io::read_safetensors(*mapped)}};
  }

  std::map<std::string, Tensor> tensors;
  for (const io::Shard& shard : shards) {
    for (const io::StoredTensor& stored : shard.tensors) {
      tensors.emplace(stored.name, io::tensor_of(shard.file, stored, device));
    }
  }
  return tensors;
}

Tensor load_npy(const std::string& path, Device device) {
  io::require_file_name(path);
  const fusion::OperationScope scope("load");
  const auto file = std::make_shared<const io::MappedFile>(path);
  if (io::is_npz(file->bytes())) io::refuse(path, "it is an archive. Open it with load.");
  if (!file->bytes().starts_with(io::npy_magic)) io::refuse_other_formats(*file);
  return io::tensor_of(file, io::read_npy(path, file->bytes()), device);
}

bool is_npy(const std::string& path) {
  try {
    io::require_file_name(path);
    const io::MappedFile file(path);
    return file.bytes().starts_with(io::npy_magic.substr(0, file.bytes().size()));
  } catch (const FileError&) {
    return false;
  }
}

}  // namespace raddle
