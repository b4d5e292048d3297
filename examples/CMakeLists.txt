add_executable(tour tour/main.cpp)
target_link_libraries(tour PRIVATE raddle::raddle)

if(RADDLE_BUILD_TESTS)
  enable_testing()
endif()
add_subdirectory(common)
add_subdirectory(generate)
add_subdirectory(own_memory)
