weft_sources(soak_sources .)
add_executable(soak EXCLUDE_FROM_ALL ${soak_sources})
target_link_libraries(soak PRIVATE OpenCL pthread)
set_target_properties(soak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
