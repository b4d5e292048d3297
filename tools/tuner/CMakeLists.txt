# The tests check the shipped tables against the same sweep.
add_library(raddle_sweep STATIC EXCLUDE_FROM_ALL sweep.cpp)
target_link_libraries(raddle_sweep PUBLIC raddle raddle_internals)
target_compile_options(raddle_sweep PRIVATE -O1)

add_executable(raddle_tuner EXCLUDE_FROM_ALL main.cpp precompile.cpp)
target_link_libraries(raddle_tuner PRIVATE raddle_sweep)
