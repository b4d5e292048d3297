#include "tokenizer/steps.h"

#include <array>
#include <charconv>
#include <unordered_map>
#include <utility>

#include "tokenizer/regex.h"
#include "tokenizer/unicode.h"

namespace examples {
namespace {

using Words = std::vector<std::string>;

constexpr std::string_view gpt2_word_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

/// The steps in order, with each Sequence replaced by the list that it keeps under `key`.
std::vector<Json> flattened(const Json& json, std::string_view key) {
  std::vector<Json> steps;
  std::vector<Json> pending{json};
  while (!pending.empty()) {
    const Json step = pending.back();
    pending.pop_back();
    if (!step) continue;
    if (step["type"].text() == "Sequence") {
      const std::vector<Json> children = step[key].children();
      pending.insert(pending.end(), children.rbegin(), children.rend());
    } else {
      steps.push_back(step);
    }
  }
  return steps;
}

Regex read_pattern(const Json& step) {
  const Json pattern = step["pattern"];
  return pattern["String"] ? Regex(pattern["String"].text(), true) : Regex(pattern["Regex"].text());
}

std::string replaced(std::string_view text, const Regex& pattern, std::string_view replacement) {
  std::string result;
  for (const Regex::Part& part : pattern.partition(text)) result += part.matches ? replacement : part.text;
  return result;
}

/// Byte-level BPE spells each byte as a visible character: itself if it is one, else the next from U+0100 on.
std::array<std::string, 256> byte_spellings() {
  std::array<std::string, 256> spellings;
  char32_t next = 0x100;
  for (char32_t byte = 0; byte < 256; ++byte) {
    const bool visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    spellings[byte] = to_utf8(visible ? byte : next++);
  }
  return spellings;
}

/// Older files say `add_prefix_space` instead.
std::string_view prepend_scheme(const Json& step) {
  return step["add_prefix_space"].flag(true) ? step["prepend_scheme"].text("always") : "never";
}

Normalizer normalizer_step(const Json& step) {
  const std::string_view type = step["type"].text();
  if (type == "Prepend") {
    return [prefix = std::string(step["prepend"].text())](const std::string& text) {
      return text.empty() ? text : prefix + text;
    };
  }
  if (type == "Replace") {
    return [pattern = read_pattern(step), content = std::string(step["content"].text())](
               const std::string& text) { return replaced(text, pattern, content); };
  }
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    return [composed = type.ends_with('C'), compatible = type.starts_with("NFK")](const std::string& text) {
      return normal_form(text, composed, compatible);
    };
  }
  step["type"].reject("is not a supported normalizer");
}

/// What becomes of the matches when a text is split.
enum class Matches : unsigned char { removed, isolated, joined_to_previous, joined_to_next, contiguous };

Matches read_behavior(const Json& field) {
  const std::string_view name = field.text();
  if (name == "Removed") return Matches::removed;
  if (name == "Isolated") return Matches::isolated;
  if (name == "MergedWithPrevious") return Matches::joined_to_previous;
  if (name == "MergedWithNext") return Matches::joined_to_next;
  if (name == "Contiguous") return Matches::contiguous;
  field.reject("is not a way to split");
}

Words split(std::string_view text, const Regex& pattern, Matches behavior, bool invert = false) {
  Words words;
  bool previous = false;
  for (const Regex::Part& part : pattern.partition(text)) {
    const bool current = part.matches != invert;
    const bool joins = (behavior == Matches::joined_to_previous && current && !previous) ||
                       (behavior == Matches::joined_to_next && !current && previous) ||
                       (behavior == Matches::contiguous && current == previous);
    if (joins && !words.empty()) {
      words.back() += part.text;
    } else if (!current || behavior != Matches::removed) {
      words.emplace_back(part.text);
    }
    previous = current;
  }
  return words;
}

PreTokenizer byte_level_pre_tokenizer(const Json& step) {
  return [add_space = step["add_prefix_space"].flag(true), splits = step["use_regex"].flag(true),
          pattern = Regex(gpt2_word_pattern), spellings = byte_spellings()](const std::string& text, bool) {
    const std::string spaced = add_space && !text.starts_with(' ') ? ' ' + text : text;
    Words words = splits ? split(spaced, pattern, Matches::isolated) : Words{spaced};
    for (std::string& word : words) {
      for (const unsigned char byte : std::exchange(word, {})) word += spellings[byte];
    }
    return words;
  };
}

PreTokenizer metaspace_pre_tokenizer(const Json& step) {
  const std::string mark(step["replacement"].text());
  return [mark, scheme = std::string(prepend_scheme(step)), splits = step["split"].flag(true),
          spaces = Regex(" ", true), marks = Regex(mark, true)](const std::string& text, bool at_start) {
    std::string marked = replaced(text, spaces, mark);
    if ((scheme == "always" || (scheme == "first" && at_start)) && !marked.starts_with(mark)) {
      marked.insert(0, mark);
    }
    return splits ? split(marked, marks, Matches::joined_to_next) : Words{marked};
  };
}

PreTokenizer pre_tokenizer_step(const Json& step) {
  const auto splitter = [](const Regex& pattern, Matches behavior, bool invert = false) -> PreTokenizer {
    return [=](const std::string& text, bool) { return split(text, pattern, behavior, invert); };
  };
  const std::string_view type = step["type"].text();
  if (type == "ByteLevel") return byte_level_pre_tokenizer(step);
  if (type == "Metaspace") return metaspace_pre_tokenizer(step);
  if (type == "Split") {
    return splitter(read_pattern(step), read_behavior(step["behavior"]), step["invert"].flag());
  }
  if (type == "Digits") {
    return splitter(Regex(step["individual_digits"].flag() ? "\\p{N}" : "\\p{N}+"), Matches::isolated);
  }
  if (type == "Punctuation") {
    return splitter(Regex(R"([\p{P}$+<=>^`|~])"),
                    step["behavior"] ? read_behavior(step["behavior"]) : Matches::isolated);
  }
  step["type"].reject("is not a supported pre_tokenizer");
}

/// A spelling with a character outside the alphabet, as an added token may have, stands for itself.
Decoder byte_level_decoder() {
  std::unordered_map<std::string, char> bytes;
  for (const std::string& spelling : byte_spellings())
    bytes.emplace(spelling, static_cast<char>(bytes.size()));
  return [bytes](const std::string& spelling, bool) {
    std::string result;
    for (std::string_view rest = spelling; !rest.empty();) {
      const auto found = bytes.find(std::string(rest.substr(0, first_character(rest).length)));
      if (found == bytes.end()) return spelling;
      result += found->second;
      rest.remove_prefix(found->first.size());
    }
    return result;
  };
}

/// `<0x41>` is `A`.
std::string decode_fallback_byte(const std::string& spelling, bool) {
  if (spelling.size() != 6 || !spelling.starts_with("<0x") || !spelling.ends_with('>')) return spelling;
  unsigned char byte = 0;
  const char* const end = &spelling[5];
  if (std::from_chars(&spelling[3], end, byte, 16).ptr != end) return spelling;
  return {static_cast<char>(byte)};
}

/// After a Fuse step (`fused`), a step applies to the whole text and not to each token.
Decoder decoder_step(const Json& step, bool fused) {
  const std::string_view type = step["type"].text();
  if (type == "ByteLevel") return byte_level_decoder();
  if (type == "ByteFallback") return decode_fallback_byte;
  // Part of a character, which ByteFallback may give, matches no pattern.
  if (type == "Replace") {
    return [replace = normalizer_step(step)](const std::string& spelling, bool) {
      return is_valid_utf8(spelling) ? replace(spelling) : spelling;
    };
  }
  if (type == "Metaspace") {
    return [marks = Regex(step["replacement"].text(), true), prepends = prepend_scheme(step) != "never"](
               const std::string& spelling, bool at_start) {
      return is_valid_utf8(spelling) ? replaced(spelling, marks, at_start && prepends ? "" : " ") : spelling;
    };
  }
  if (type == "Strip") {
    if (step["stop"].whole_number() != 0) step["stop"].reject("is not supported in a Strip decoder (only 0)");
    return [fused, content = std::string(step["content"].text()), count = step["start"].whole_number()](
               std::string spelling, bool at_start) {
      for (int i = 0; i < count && (at_start || !fused) && spelling.starts_with(content); ++i) {
        spelling.erase(0, content.size());
      }
      return spelling;
    };
  }
  step["type"].reject("is not a supported decoder");
}

}  // namespace

Normalizer read_normalizer(const Json& json) {
  std::vector<Normalizer> steps;
  for (const Json& step : flattened(json, "normalizers")) steps.push_back(normalizer_step(step));
  return [steps](std::string text) {
    for (const Normalizer& step : steps) text = step(std::move(text));
    return text;
  };
}

PreTokenizer read_pre_tokenizer(const Json& json) {
  std::vector<PreTokenizer> steps;
  for (const Json& step : flattened(json, "pretokenizers")) steps.push_back(pre_tokenizer_step(step));
  return [steps](const std::string& text, bool at_start) {
    Words words{text};
    for (const PreTokenizer& step : steps) {
      for (const std::string& word : std::exchange(words, {})) {
        for (std::string& part : step(word, at_start && words.empty())) words.push_back(std::move(part));
      }
    }
    return words;
  };
}

Template read_template(const Json& json) {
  Template whole;
  for (const Json& step : flattened(json, "processors")) {
    if (step["type"].text() == "ByteLevel") continue;  // It only adjusts offsets.
    if (step["type"].text() != "TemplateProcessing") step["type"].reject("is not a supported post_processor");
    Tokens before;
    Tokens* side = &before;
    for (const Json& item : step["single"].children()) {
      if (item["Sequence"]) {
        side = &whole.after;
        continue;
      }
      const Json special = step["special_tokens"][item["SpecialToken"]["id"].text()].required();
      for (const Json& id : special["ids"].children()) side->push_back(id.whole_number());
    }
    whole.before.insert(whole.before.begin(), before.begin(), before.end());
  }
  return whole;
}

Decoder read_decoder(const Json& json) {
  if (!json)
    return [](const std::string& spelling, bool at_start) { return at_start ? spelling : ' ' + spelling; };
  std::vector<Decoder> steps;
  bool fused = false;
  for (const Json& step : flattened(json, "decoders")) {
    if (step["type"].text() == "Fuse") {
      fused = true;
    } else {
      steps.push_back(decoder_step(step, fused));
    }
  }
  return [steps](std::string spelling, bool at_start) {
    for (const Decoder& step : steps) spelling = step(std::move(spelling), at_start);
    return spelling;
  };
}

}  // namespace examples
