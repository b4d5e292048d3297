# A program of its own, since conda's hiprtc and its lavapipe bring two LLVMs that cannot share a process.
add_executable(raddle_hiprtc_tests libraries_test.cpp variants_test.cpp)
target_include_directories(raddle_hiprtc_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(raddle_hiprtc_tests PRIVATE raddle raddle_internals GTest::gmock GTest::gtest_main)
target_compile_options(raddle_hiprtc_tests PRIVATE -O1)
add_test(NAME raddle_tests_of_hiprtc COMMAND raddle_hiprtc_tests)
