#include "options.h"

#include <filesystem>

#include "command_line.h"

namespace examples::transcribe {

std::optional<Options> parse_options(int count, char** arguments) {
  Options options;
  std::optional<std::string> dtype;
  CLI::App app("Writes down the speech in an audio file, with a Whisper model.", "transcribe");
  app.option_defaults()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  app.add_option("FILE", options.file, "WAV, FLAC or Ogg, of any rate and length; - reads standard input")
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw)
      ->required();
  app.add_option("--model", options.model,
                 "A folder with config.json, generation_config.json, tokenizer.json and safetensors")
      ->required();
  app.add_option("--device", options.device, "cpu, cuda:0, ... (default: RADDLE_DEVICE, else the fastest)");
  app.add_option("--dtype", dtype, "Default: float32 on the CPU; on a GPU, the checkpoint's own type")
      ->check(CLI::IsMember({"float32", "float16", "bfloat16"}));
  app.add_option("--language", options.language,
                 "The code of the spoken language, such as en or de (default: detected)");
  app.add_option("--task", options.task, "translate writes English, whatever is spoken")
      ->check(CLI::IsMember({"transcribe", "translate"}))
      ->capture_default_str();
  app.add_flag("--timestamps", options.timestamps, "Print each segment on a line, after its start and end");
  app.add_flag("--print-ids", options.print_ids, "Print token ids instead of text");
  app.add_option("--features", options.features_path,
                 "Write the log-mel of each window to this file, as raw float32");

  if (!parse_command_line(app, count, arguments, "Give one file")) return std::nullopt;
  if (!std::filesystem::is_directory(options.model)) {
    fail(options.model, ": there is no such folder. --model takes the folder that holds config.json.");
  }
  if (options.file == "-") options.file = "/dev/stdin";
  if (dtype) options.dtype = rd::dtype_from_name(*dtype);
  return options;
}

}  // namespace examples::transcribe
