add_executable(raddle_cli main.cpp)
set_target_properties(raddle_cli PROPERTIES OUTPUT_NAME raddle)
target_link_libraries(raddle_cli PRIVATE raddle::raddle raddle_headers)
