add_executable(tiny_operation programs/tiny_operation.cpp)
target_link_libraries(tiny_operation PRIVATE raddle::raddle)
