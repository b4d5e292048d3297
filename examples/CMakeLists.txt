add_executable(tour tour/main.cpp)
target_link_libraries(tour PRIVATE raddle::raddle)

add_subdirectory(generate)
