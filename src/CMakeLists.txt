# libweft.so, the folder that offers it to the ICD loader, and the command line.
find_package(Threads REQUIRED)

# OpenSSL is loaded when it is first used: only its headers are needed here.
find_path(OPENSSL_INCLUDE_DIR openssl/ssl.h REQUIRED)
weft_sources(net_sources net)
add_library(weft-net STATIC ${net_sources})
target_include_directories(weft-net SYSTEM PUBLIC ${OPENSSL_INCLUDE_DIR})
target_link_libraries(weft-net PUBLIC weft-common Threads::Threads ${CMAKE_DL_LIBS})

weft_sources(server_sources server)
add_library(weft-server STATIC ${server_sources})
target_link_libraries(weft-server PUBLIC weft-net)

# Unit tests link these objects directly.
weft_sources(runtime_sources api core devices)
list(FILTER runtime_sources EXCLUDE REGEX /devices/cuda/probe/)
add_library(weft-runtime OBJECT ${runtime_sources})
target_link_libraries(weft-runtime PUBLIC weft-net weft-common Threads::Threads m ${CMAKE_DL_LIBS})
# glibc 2.36 tests a processor's features with 1 << bit, and AVX512VL is bit 31.
set_source_files_properties(devices/cpu/processor.c PROPERTIES COMPILE_OPTIONS -fno-sanitize=shift-base)

add_library(weft SHARED)
target_link_libraries(weft PRIVATE weft-runtime)
# Its threads outlive any dlclose, and its calls of its own entry points must not reach the loader's.
target_link_options(weft PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic LINKER:--as-needed)
# Clang leaves a sanitizer's functions to the program.
if(NOT WEFT_SANITIZE)
    target_link_options(weft PRIVATE LINKER:--no-undefined)
endif()

add_executable(weft-cuda-probe devices/cuda/probe/main.c devices/cuda/driver.c)
target_link_libraries(weft-cuda-probe PRIVATE weft-common Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(weft weft-cuda-probe)

file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/icd/weft.icd CONTENT "$<TARGET_FILE:weft>\n")

weft_sources(cli_sources cli)
add_executable(weft-cli ${cli_sources})
target_link_libraries(weft-cli PRIVATE weft weft-server weft-common)
set_target_properties(weft-cli PROPERTIES OUTPUT_NAME weft BUILD_RPATH_USE_ORIGIN ON)
# A command's description leaves out the last fields of its options.
target_compile_options(weft-cli PRIVATE -Wno-missing-field-initializers)

set(profile_page ${CMAKE_CURRENT_SOURCE_DIR}/cli/profile/page.html)
set_source_files_properties(cli/profile/page.c PROPERTIES
    COMPILE_DEFINITIONS PAGE_PATH="${profile_page}" OBJECT_DEPENDS ${profile_page})

# The command describes itself: the manual page and the shells' completions, where an installed tree has them.
function(weft_describe file)
    set(path ${PROJECT_BINARY_DIR}/share/${file})
    get_filename_component(folder ${path} DIRECTORY)
    add_custom_command(TARGET weft-cli POST_BUILD BYPRODUCTS ${path} VERBATIM
        COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
        COMMAND weft-cli ${ARGN} > ${path})
endfunction()
if(NOT WEFT_SANITIZE AND (NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR))
    weft_describe(man/man1/weft.1 manual)
    weft_describe(bash-completion/completions/weft completion bash)
    weft_describe(zsh/site-functions/_weft completion zsh)
    weft_describe(fish/vendor_completions.d/weft.fish completion fish)
endif()
