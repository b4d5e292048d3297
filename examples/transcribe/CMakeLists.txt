find_package(CLI11 2.1 REQUIRED)

add_executable(transcribe
  config.cpp
  decoding.cpp
  main.cpp
  options.cpp
  spectrogram.cpp
  whisper.cpp
)
target_link_libraries(transcribe PRIVATE examples_common CLI11::CLI11)
