add_executable(raddle_cli main.cpp bench.cpp bundle.cpp cache.cpp devices.cpp doctor.cpp)
set_target_properties(raddle_cli PROPERTIES OUTPUT_NAME raddle)
target_link_libraries(raddle_cli PRIVATE raddle::raddle raddle_headers)
target_compile_definitions(raddle_cli PRIVATE RADDLE_HAS_ALL_FAMILIES=$<NOT:$<BOOL:${raddle_left_out}>>)
# Nothing here is hot, and its two libraries are slow to optimise.
target_compile_options(raddle_cli PRIVATE -O1)
