#pragma once

#include <raddle/gguf.h>

#include <string>

#include "config.h"
#include "json.h"

// What a GGUF file's metadata says in place of config.json and tokenizer.json.

namespace examples::generate {

/// With the checks and messages of a JSON file's values.
Json as_json(const std::string& path, const rd::GgufMetadata& metadata);

/// Fails unless the architecture is `llama`, and on a variation of it that would otherwise give wrong text.
Config read_gguf_config(const std::string& path);

/// The tokenizer.json that stands for the file's vocabulary.
Json read_gguf_tokenizer(const std::string& path);

}  // namespace examples::generate
