# Each C file here is a libFuzzer target, built as tests/fuzz/NAME. `run` sets up the tree that has them.
add_custom_target(fuzzers)
file(GLOB files CONFIGURE_DEPENDS *.c)
foreach(file IN LISTS files)
    get_filename_component(name ${file} NAME_WE)
    add_executable(fuzz-${name} ${file})
    set_target_properties(fuzz-${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
    # The decoders of src/net alone need none of the runtime.
    if(name MATCHES "^(handshake|frames)$")
        target_link_libraries(fuzz-${name} PRIVATE weft-net)
    else()
        target_link_libraries(fuzz-${name} PRIVATE weft-runtime weft-server)
    endif()
    weft_fuzz_options(fuzz-${name})
    add_dependencies(fuzzers fuzz-${name})
endforeach()

# The two ends of a remote device get stand-ins for the calls that would connect or wait.
target_link_options(fuzz-worker PRIVATE LINKER:--wrap=link_accept,--wrap=link_join,--wrap=thread_start)
target_link_options(fuzz-client PRIVATE
    LINKER:--wrap=link_help,--wrap=link_make_ticket,--wrap=log_message,--wrap=platform_add_device)
