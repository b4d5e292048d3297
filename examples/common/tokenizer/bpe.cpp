#include "tokenizer/bpe.h"

#include <functional>
#include <queue>
#include <utility>

#include "tokenizer/unicode.h"

namespace examples {
namespace {

std::uint64_t pair_key(Token left, Token right) {
  return std::uint64_t{static_cast<std::uint32_t>(left)} << 32 | static_cast<std::uint32_t>(right);
}

/// A merge is `"left right"` in older files, and `["left", "right"]` in newer ones.
std::pair<std::string_view, std::string_view> read_pair(const Json& entry) {
  if (entry.is_text()) {
    const std::string_view text = entry.text();
    const std::size_t space = text.find(' ');
    if (space != std::string_view::npos) return {text.substr(0, space), text.substr(space + 1)};
  } else if (const std::vector<Json> halves = entry.children(); halves.size() == 2) {
    return {halves[0].text(), halves[1].text()};
  }
  entry.reject("should be a pair of tokens");
}

}  // namespace

BytePairEncoding::BytePairEncoding(const Json& model)
    : model_(model),
      fuse_unknown_(model["fuse_unk"].flag()),
      byte_fallback_(model["byte_fallback"].flag()),
      whole_words_first_(model["ignore_merges"].flag()) {
  if (model["type"].text("BPE") != "BPE") model["type"].reject("is not a supported model (only BPE)");
  for (const char* key : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model[key].text("").empty()) model[key].reject("is not supported");
  }
  for (const Json& entry : model["vocab"].required().children()) {
    tokens_[entry.key()] = entry.whole_number();
    spellings_[entry.whole_number()] = entry.key();
  }
  const std::vector<Json> ranks = model["merge_ranks"].children();
  std::int32_t place = 0;
  for (const Json& entry : model["merges"].required().children()) {
    add_merge(entry, place < std::ssize(ranks) ? ranks[place].whole_number() : place);
    ++place;
  }
  if (model["unk_token"]) unknown_ = find(model["unk_token"].text());
}

void BytePairEncoding::add_merge(const Json& entry, std::int32_t rank) {
  if (entry.is_text() && entry.text().starts_with("#version")) return;
  const auto [left_spelling, right_spelling] = read_pair(entry);
  const std::optional<Token> left = find(left_spelling);
  const std::optional<Token> right = find(right_spelling);
  const std::optional<Token> result = find(std::string(left_spelling).append(right_spelling));
  if (!left || !right || !result) entry.reject("has a token that is not in the vocabulary");
  merges_[pair_key(*left, *right)] = {rank, *result};
}

std::optional<Token> BytePairEncoding::find(std::string_view spelling) const {
  const auto found = tokens_.find(spelling);
  return found == tokens_.end() ? std::nullopt : std::optional(found->second);
}

std::string_view BytePairEncoding::spelling(Token token) const {
  const auto found = spellings_.find(token);
  return found == spellings_.end() ? std::string_view() : found->second;
}

Tokens BytePairEncoding::fallback_bytes(std::string_view character) const {
  constexpr std::string_view digits = "0123456789ABCDEF";
  Tokens bytes;
  for (const unsigned char byte : character) {
    const std::optional<Token> token =
        find(std::string{'<', '0', 'x', digits[byte / 16], digits[byte % 16], '>'});
    if (!token) return {};
    bytes.push_back(*token);
  }
  return bytes;
}

/// A character that has no token, no bytes and no unknown token to stand for it is dropped.
Tokens BytePairEncoding::characters_of(std::string_view word) const {
  Tokens symbols;
  bool after_unknown = false;
  while (!word.empty()) {
    const std::string_view character = word.substr(0, first_character(word).length);
    word.remove_prefix(character.size());
    const std::size_t count = symbols.size();
    if (const std::optional<Token> token = find(character)) {
      symbols.push_back(*token);
    } else if (byte_fallback_) {
      for (const Token byte : fallback_bytes(character)) symbols.push_back(byte);
    }
    const bool unknown = symbols.size() == count;
    if (unknown && unknown_ && !(fuse_unknown_ && after_unknown)) symbols.push_back(*unknown_);
    after_unknown = unknown;
  }
  return symbols;
}

void BytePairEncoding::encode(std::string_view word, Tokens& tokens) const {
  if (const std::optional<Token> whole = whole_words_first_ ? find(word) : std::nullopt) {
    tokens.push_back(*whole);
    return;
  }

  // A linked list of symbols, and a heap of the pairs that could merge: the lowest rank, then the leftmost.
  struct Symbol {
    Token token;
    std::ptrdiff_t previous;
    std::ptrdiff_t next;
  };
  constexpr Token merged_away = -1;
  std::vector<Symbol> symbols;
  for (const Token token : characters_of(word)) {
    symbols.push_back({token, std::ssize(symbols) - 1, std::ssize(symbols) + 1});
  }
  const std::ptrdiff_t end = std::ssize(symbols);
  const auto merge_at = [&](std::ptrdiff_t left) -> const Merge* {
    if (left < 0 || symbols[left].next == end) return nullptr;
    const auto found = merges_.find(pair_key(symbols[left].token, symbols[symbols[left].next].token));
    return found == merges_.end() ? nullptr : &found->second;
  };
  using Candidate = std::pair<std::int32_t, std::ptrdiff_t>;
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto offer = [&](std::ptrdiff_t left) {
    if (const Merge* merge = merge_at(left)) candidates.emplace(merge->rank, left);
  };

  for (std::ptrdiff_t left = 0; left < end; ++left) offer(left);
  while (!candidates.empty()) {
    const auto [rank, left] = candidates.top();
    candidates.pop();
    const Merge* const merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;  // An earlier merge took one of the two.
    Symbol& right = symbols[symbols[left].next];
    symbols[left].token = merge->result;
    symbols[left].next = right.next;
    if (right.next != end) symbols[right.next].previous = left;
    right.token = merged_away;
    offer(symbols[left].previous);
    offer(left);
  }
  for (std::ptrdiff_t at = 0; at != end; at = symbols[at].next) tokens.push_back(symbols[at].token);
}

}  // namespace examples
