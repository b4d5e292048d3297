// Writes down the speech in an audio file with a Whisper model. See docs/transcribe.md.

#include <raddle/raddle.h>

#include <chrono>
#include <cmath>
#include <iomanip>
#include <iostream>
#include <sstream>

#include "decoding.h"
#include "float_file.h"
#include "options.h"
#include "program.h"
#include "spectrogram.h"
#include "tokenizer/tokenizer.h"

namespace examples::transcribe {
namespace {

/// As `00:01:02.340`.
std::string clock_time(double seconds) {
  const long long milliseconds = std::llround(seconds * 1000);
  std::ostringstream text;
  text << std::setfill('0') << std::setw(2) << milliseconds / 3'600'000 << ':' << std::setw(2)
       << milliseconds / 60'000 % 60 << ':' << std::setw(2) << milliseconds / 1000 % 60 << '.' << std::setw(3)
       << milliseconds % 1000;
  return text.str();
}

/// Streams segments to standard output: all on one line, or each on its own after its times.
class Printer {
 public:
  explicit Printer(const Options& options) : with_times_(options.timestamps) {
    if (!options.print_ids) text_.emplace(tokenizer_.emplace(Json::read(options.model + "/tokenizer.json")));
  }

  void add(const Tokens& tokens, double start, double end) {
    if (tokens.empty()) return;
    std::string shown;
    for (const Token token : tokens) shown += text_ ? text_->add(token) : ' ' + std::to_string(token);
    if (with_times_ || at_start_) shown.erase(0, shown.find_first_not_of(' '));
    at_start_ = at_start_ && shown.empty();
    print(with_times_ ? '[' + clock_time(start) + " --> " + clock_time(end) + "] " + shown + '\n' : shown);
  }

  void finish() {
    if (!with_times_) print((text_ ? text_->finish() : "") + '\n');
  }

 private:
  std::optional<Tokenizer> tokenizer_;
  std::optional<TextStream> text_;
  bool with_times_;
  bool at_start_ = true;
};

void run(const Options& options) {
  const auto start = std::chrono::steady_clock::now();
  const Config config = read_config(options.model);
  Decoding decoding(config, options.language, options.task);
  const rd::Device device = options.device ? rd::Device(*options.device) : rd::default_device();
  const Spectrogram spectrogram(options.file, config, device);
  std::optional<FloatFile> features_file;
  if (options.features_path) features_file.emplace(*options.features_path, "features");
  Printer printer(options);
  Weights weights(options.model, device, options.dtype);
  const Whisper model(config, weights);

  // Timestamps tell where a window cut speech off.
  const bool with_timestamps = options.timestamps || spectrogram.frames() > config.window_frames();
  bool has_speech = false;
  for (std::int64_t frame = 0; frame < spectrogram.frames();) {
    if (features_file) features_file->add(spectrogram.window(frame));
    const WindowText text = decoding.decode(model, spectrogram, frame, with_timestamps);
    for (const Segment& segment : text.segments) {
      printer.add(segment.text, spectrogram.seconds_at(frame + segment.first_frame),
                  spectrogram.seconds_at(frame + segment.stop_frame));
      has_speech = has_speech || !segment.text.empty();
    }
    frame += text.frames_done;
  }
  printer.finish();

  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::cerr << device.name() << ", " << rd::name_of(weights.dtype()) << ": " << std::fixed
            << std::setprecision(1) << spectrogram.seconds() << " s of audio in " << elapsed.count() << " s, "
            << (has_speech ? "language " + decoding.language().value_or("") : "no speech") << '\n';
}

}  // namespace
}  // namespace examples::transcribe

int main(int count, char** arguments) {
  return examples::run_program("transcribe", [&] {
    if (const auto options = examples::transcribe::parse_options(count, arguments))
      examples::transcribe::run(*options);
  });
}
