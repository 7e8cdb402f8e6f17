# Both programs hold the text of their kernels.
function(video_example name main)
    add_executable(${name} ${main}.c host.c ${ARGN})
    set_source_files_properties(${main}.c PROPERTIES OBJECT_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${main}.cl)
    target_compile_definitions(${name} PRIVATE KERNEL_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
    target_link_libraries(${name} PRIVATE OpenCL m)
endfunction()

video_example(video_pipeline pipeline y4m.c)
video_example(two_stages two_stages)
