#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>
#include <string_view>
#include <unordered_set>
#include <utility>

#include "gguf.h"

namespace examples::generate {
namespace {

using Object = nlohmann::json;

enum class TokenType : std::uint8_t { normal = 1, unknown, control, user_defined, unused, byte };

struct Vocabulary {
  std::vector<std::string_view> spellings;
  std::vector<TokenType> types;
};

Vocabulary read_vocabulary(const Json& metadata) {
  Vocabulary vocabulary;
  for (const Json& token : metadata["tokenizer.ggml.tokens"].required().children())
    vocabulary.spellings.push_back(token.text());
  const Json types = metadata["tokenizer.ggml.token_type"];
  for (const Json& type : types.children())
    vocabulary.types.push_back(static_cast<TokenType>(type.whole_number()));
  if (!types) vocabulary.types.assign(vocabulary.spellings.size(), TokenType::normal);
  if (vocabulary.types.size() != vocabulary.spellings.size())
    types.reject("should have an entry for each token");
  return vocabulary;
}

/// The file only names the way in which a byte-level tokenizer cuts words.
void describe_byte_level(const Json& metadata, Object& tokenizer, bool& adds_start) {
  const auto split = [](std::string_view digits) {
    const std::string pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|)" +
                                std::string(digits) +
                                R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
    return Object{{"type", "Split"}, {"pattern", {{"Regex", pattern}}}, {"behavior", "Isolated"}};
  };
  const Json style = metadata["tokenizer.ggml.pre"];
  const std::string_view name = style.text();
  const bool is_llama3 = name == "llama-bpe" || name == "llama3" || name == "llama-v3";
  Object steps = Object::array();
  if (is_llama3 || name == "qwen2") {
    steps.push_back(split(is_llama3 ? R"(\p{N}{1,3})" : R"(\p{N})"));
  } else if (name == "smollm") {
    steps.push_back({{"type", "Digits"}, {"individual_digits", true}});
  } else if (name != "gpt-2") {
    style.reject("is not a supported pre-tokenizer (only gpt-2, llama-bpe, qwen2 and smollm)");
  }
  steps.push_back(
      {{"type", "ByteLevel"}, {"add_prefix_space", false}, {"use_regex", !is_llama3 && name != "qwen2"}});
  tokenizer["pre_tokenizer"] = {{"type", "Sequence"}, {"pretokenizers", std::move(steps)}};
  tokenizer["decoder"]["type"] = "ByteLevel";
  tokenizer["model"]["ignore_merges"] = is_llama3;
  Object& merges = tokenizer["model"]["merges"];
  for (const Json& merge : metadata["tokenizer.ggml.merges"].required().children())
    merges.push_back(merge.text());
  adds_start = is_llama3;
}

/// SentencePiece joins the neighbours whose union has the highest score, however that is cut in two.
void add_merges_by_score(const Json& metadata, const Vocabulary& vocabulary, Object& model) {
  constexpr std::size_t longest_piece = 512;  // In characters of up to 4 bytes. It bounds the work.
  const Json listed = metadata["tokenizer.ggml.scores"].required();
  std::vector<double> scores;
  for (const Json& score : listed.children()) scores.push_back(score.number());
  if (scores.size() != vocabulary.spellings.size()) listed.reject("should have an entry for each token");
  std::vector<double> ranked = scores;
  std::sort(ranked.begin(), ranked.end(), std::greater<>());

  const std::unordered_set<std::string_view> known(vocabulary.spellings.begin(), vocabulary.spellings.end());
  for (std::size_t token = 0; token < scores.size(); ++token) {
    const std::string_view whole = vocabulary.spellings[token];
    if (vocabulary.types[token] != TokenType::normal || whole.size() > 4 * longest_piece) continue;
    const auto rank = std::lower_bound(ranked.begin(), ranked.end(), scores[token], std::greater<>());
    for (std::size_t cut = 1; cut < whole.size(); ++cut) {
      if (!known.contains(whole.substr(0, cut)) || !known.contains(whole.substr(cut))) continue;
      model["merges"].push_back(Object::array({whole.substr(0, cut), whole.substr(cut)}));
      model["merge_ranks"].push_back(rank - ranked.begin());
    }
  }
}

void describe_sentencepiece(const Json& metadata, const Vocabulary& vocabulary, Object& tokenizer) {
  constexpr std::string_view space_mark = "\xE2\x96\x81";
  const auto replace = [](std::string_view from, std::string_view to) {
    return Object{{"type", "Replace"}, {"pattern", {{"String", from}}}, {"content", to}};
  };
  const bool adds_space = metadata["tokenizer.ggml.add_space_prefix"].flag(true);
  const Object prepend = {{"type", "Prepend"}, {"prepend", adds_space ? space_mark : ""}};
  const Object strip = {{"type", "Strip"}, {"content", " "}, {"start", adds_space ? 1 : 0}, {"stop", 0}};
  tokenizer["normalizer"] = {{"type", "Sequence"},
                             {"normalizers", Object::array({prepend, replace(" ", space_mark)})}};
  tokenizer["decoder"] = {
      {"type", "Sequence"},
      {"decoders", Object::array({replace(space_mark, " "), Object{{"type", "ByteFallback"}},
                                  Object{{"type", "Fuse"}}, strip})}};
  Object& model = tokenizer["model"];
  model["byte_fallback"] = model["fuse_unk"] = true;
  const auto unknown = std::find(vocabulary.types.begin(), vocabulary.types.end(), TokenType::unknown);
  if (unknown != vocabulary.types.end())
    model["unk_token"] = vocabulary.spellings[unknown - vocabulary.types.begin()];
  add_merges_by_score(metadata, vocabulary, model);
}

Object describe_template(const Json& metadata, bool adds_start) {
  Object processor = {{"type", "TemplateProcessing"}};
  const auto add = [&](const char* key) {
    processor["single"].emplace_back()["SpecialToken"]["id"] = key;
    processor["special_tokens"][key]["ids"].push_back(metadata[key].whole_number());
  };
  if (metadata["tokenizer.ggml.add_bos_token"].flag(adds_start)) add("tokenizer.ggml.bos_token_id");
  processor["single"].emplace_back()["Sequence"]["id"] = "A";
  if (metadata["tokenizer.ggml.add_eos_token"].flag()) add("tokenizer.ggml.eos_token_id");
  return processor;
}

}  // namespace

Json read_gguf_tokenizer(const std::string& path) {
  const Json metadata = as_json(path, rd::load_gguf_metadata(path));
  const Json kind = metadata["tokenizer.ggml.model"];
  if (kind.text() != "gpt2" && kind.text() != "llama")
    kind.reject("is not a supported tokenizer (only gpt2 and llama)");
  const Vocabulary vocabulary = read_vocabulary(metadata);

  Object tokenizer;
  tokenizer["model"] = {{"vocab", Object::object()}, {"merges", Object::array()}};
  for (std::size_t token = 0; token < vocabulary.spellings.size(); ++token) {
    const std::string spelling(vocabulary.spellings[token]);
    const TokenType type = vocabulary.types[token];
    tokenizer["model"]["vocab"][spelling] = token;
    if (type != TokenType::unknown && type != TokenType::control && type != TokenType::user_defined) continue;
    tokenizer["added_tokens"].push_back({{"id", token},
                                         {"content", spelling},
                                         {"special", type != TokenType::user_defined},
                                         {"normalized", false}});
  }
  bool adds_start = true;
  if (kind.text() == "gpt2") {
    describe_byte_level(metadata, tokenizer, adds_start);
  } else {
    describe_sentencepiece(metadata, vocabulary, tokenizer);
  }
  tokenizer["post_processor"] = describe_template(metadata, adds_start);
  return Json::of(path, std::move(tokenizer));
}

}  // namespace examples::generate
