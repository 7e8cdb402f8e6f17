# Each C file here is a libFuzzer target, built as tests/fuzz/NAME. `run` sets up the tree that has them.
set(src ${PROJECT_SOURCE_DIR}/src)

# An archive, so that a target links only what it reaches. The commands that parse nothing of their own stay out.
weft_sources(tool_sources ${src}/cli)
list(FILTER tool_sources EXCLUDE REGEX
     "/src/cli/(doctor/|(main|help|manual|completion|build|explain|serve|status|keygen|cache|devices)\\.c)")
add_library(fuzzed STATIC $<TARGET_OBJECTS:weft-runtime> ${tool_sources}
            ${src}/compiler/front/options.c ${src}/compiler/front/text.c)
target_compile_definitions(fuzzed PRIVATE PAGE_PATH="${src}/cli/profile/page.html")
target_link_libraries(fuzzed PUBLIC weft-server)
weft_fuzz_options(fuzzed)

add_custom_target(fuzzers)
file(GLOB files CONFIGURE_DEPENDS *.c)
foreach(file IN LISTS files)
    get_filename_component(name ${file} NAME_WE)
    add_executable(fuzz-${name} ${file})
    set_target_properties(fuzz-${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer -fuse-ld=lld)
    target_link_libraries(fuzz-${name} PRIVATE fuzzed)
    weft_fuzz_options(fuzz-${name})
    add_dependencies(fuzzers fuzz-${name})
endforeach()

# Gives the TARGETS stand-ins for the functions that would connect, wait, start a process or load code.
function(weft_stand_ins)
    cmake_parse_arguments(PARSE_ARGV 0 given "" "" "TARGETS;FOR")
    list(TRANSFORM given_FOR PREPEND LINKER:--wrap=)
    foreach(name IN LISTS given_TARGETS)
        target_link_options(fuzz-${name} PRIVATE ${given_FOR})
    endforeach()
endfunction()
weft_stand_ins(TARGETS worker FOR link_accept link_join thread_start)
weft_stand_ins(TARGETS client FOR link_help link_make_ticket log_message platform_add_device)
weft_stand_ins(TARGETS binary cache requests FOR library_open compiler_process_start compiler_process_stop)
weft_stand_ins(TARGETS cache FOR cache_load)
weft_stand_ins(TARGETS machine FOR open library_open)
weft_stand_ins(TARGETS findings hosts trace FOR child_run fork posix_spawnp print_command_help)
weft_stand_ins(TARGETS hosts FOR cluster_launch cluster_stop)
weft_stand_ins(TARGETS trace FOR clock_nanoseconds)
