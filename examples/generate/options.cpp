#include "options.h"

#include <raddle/gguf.h>

#include <filesystem>
#include <limits>

#include "command_line.h"

namespace examples::generate {

std::optional<Options> parse_options(int count, char** arguments) {
  Options options;
  std::optional<std::string> dtype;
  std::optional<std::string> quantize;
  CLI::App app("Completes a prompt with a GPT-2 or Llama-family model.", "generate");
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  CLI::Option* const prompt = app.add_option_function<std::string>(
      "PROMPT", [&](const std::string& text) { options.prompt = text; },
      "The text to complete; put -- before one that starts with -");
  app.add_option("--model", options.model,
                 "A folder with config.json, tokenizer.json and safetensors, or a GGUF file")
      ->required();
  app.add_option("--device", options.device, "cpu, cuda:0, ... (default: RADDLE_DEVICE, else the fastest)");
  app.add_option("--dtype", dtype, "Default: float32 on the CPU; on a GPU, the checkpoint's 16-bit type")
      ->check(CLI::IsMember({"float32", "float16", "bfloat16"}));
  app.add_option("--quantize", quantize, "Quantise the weights as they are loaded")
      ->check(CLI::IsMember({"int8", "int4"}));
  app.add_flag("--round-activations", options.round_activations,
               "On the CPU, round what multiplies a GGUF file's blocks to 8 bits: faster, and less exact");
  app.add_option("--max-tokens", options.max_tokens, "The most tokens to add; 0 only runs the tokenizer")
      ->capture_default_str();
  app.add_option("--temperature", options.temperature, "0 always takes the likeliest token")
      ->capture_default_str();
  app.add_option("--seed", options.seed, "Makes sampling repeatable");
  app.add_flag("--ignore-stop", options.ignore_stop, "Go on past the model's stop tokens");
  app.add_option("--prompt-ids", options.prompt_ids, "The prompt as token ids, such as 1,2,3")
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->delimiter(',')
      ->excludes(prompt);
  app.add_flag("--print-ids", options.print_ids,
               "Print ids: the prompt's on one line, the new ones on the next");
  app.add_option("--logits", options.logits_path,
                 "Write each new token's logits to this file, as raw float32");
  app.add_flag("--stats", options.stats, "End standard error with a line of JSON: times, memory and kernels");
  app.add_flag("--warm-up", options.warm_up, "Read the prompt once before the clock starts");
  app.add_option("--perplexity", options.perplexity_path,
                 "Print the perplexity of this text file, or of its first --max-tokens, instead")
      ->excludes(prompt, "--prompt-ids", "--temperature", "--print-ids", "--logits", "--stats");

  if (!parse_command_line(app, count, arguments, "Put the prompt in quotes")) return std::nullopt;
  if (options.perplexity_path && app.count("--max-tokens") == 0)
    options.max_tokens = std::numeric_limits<std::int64_t>::max();
  if (!options.prompt && options.prompt_ids.empty() && !options.perplexity_path)
    fail("a prompt is needed, as in \"Once upon a time\"");
  if (options.max_tokens < 0) fail("--max-tokens cannot be negative");
  if (!(options.temperature >= 0 && options.temperature <= 1e6))
    fail("--temperature should be from 0 to 1e6");
  if (!std::filesystem::is_directory(options.model) && !rd::is_gguf(options.model)) {
    fail(options.model,
         ": there is no such folder or GGUF file. --model takes a GGUF file, or the folder that "
         "holds config.json.");
  }
  if (quantize) options.quantize = rd::quant::format_from_name(*quantize);
  if (dtype) options.dtype = rd::dtype_from_name(*dtype);
  return options;
}

}  // namespace examples::generate
