# The runtime, linked so that its calls of the functions in inject.c's table go through that file.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS inject.c)
file(READ inject.c injector)
string(REGEX MATCHALL "\n(FALLIBLE|WRAPPER)\\([a-z0-9_]+" wrapped "${injector}")
list(TRANSFORM wrapped REPLACE "^.*\\(" "LINKER:--wrap=")

weft_sources(fault_sources .)
add_executable(faults ${fault_sources})
target_link_libraries(faults PRIVATE weft-runtime)
target_link_options(faults PRIVATE ${wrapped})
# Clang would link ASan into the program, where ASan's own calls would be made to fail too.
if(CMAKE_C_COMPILER_ID STREQUAL Clang)
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-runtime-dir OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE)
    target_link_options(faults PRIVATE -shared-libsan LINKER:-rpath,${folder})
endif()
target_compile_definitions(faults PRIVATE MOCK_CUDA_PATH="$<TARGET_FILE:cuda-mock>" OFFLINE_PATH="$<TARGET_FILE:offline>")
add_dependencies(faults cuda-mock offline weft-cuda-probe)
# One folder below the top, like the library, so that it finds bin/. Only ASan sees what leaks from the heap.
set_target_properties(faults PROPERTIES OUTPUT_NAME fail-in-turn RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
if(NOT WEFT_SANITIZE STREQUAL "address,undefined")
    set_target_properties(faults PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
