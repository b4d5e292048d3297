#include "fuzzing.h"
#include "io/audio_source.h"

/// What Raddle reads of a container before libsndfile does.
void parse(std::string_view input) {
  accept_or_refuse<rd::FileError>([&] {
    rd::io::AudioSource source(file_of(input, "a.wav"));
    std::string bytes(source.size(), '\0');
    source.read(bytes.data(), source.size());
  });
}
