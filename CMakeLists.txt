cmake_minimum_required(VERSION 3.25)
project(Weft VERSION 0.1.0 LANGUAGES C CXX ASM)

set(CMAKE_C_STANDARD 17)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()

# The build tree has the shape of an installed one: the library finds the compiler beside itself.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options(-Wall -Wextra -Werror)
add_compile_definitions(_GNU_SOURCE WEFT_VERSION="${PROJECT_VERSION}")
include_directories(src)

set(WEFT_SANITIZE "" CACHE STRING "A value for -fsanitize=. Such a tree leaves out weft-compile and the examples")
if(WEFT_SANITIZE)
    add_compile_options(-fsanitize=${WEFT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g)
    add_link_options(-fsanitize=${WEFT_SANITIZE})
endif()

# Every C file below the given folders, which are relative to the calling list.
function(weft_sources variable)
    list(TRANSFORM ARGN APPEND /*.c OUTPUT_VARIABLE patterns)
    file(GLOB_RECURSE files CONFIGURE_DEPENDS ${patterns})
    set(${variable} ${files} PARENT_SCOPE)
endfunction()

weft_sources(common_sources src/util src/formats)
add_library(weft-common STATIC ${common_sources})
target_link_libraries(weft-common PUBLIC m)

add_subdirectory(src)
add_executable(aarch64-launch EXCLUDE_FROM_ALL tests/aarch64/launch.c)
target_link_libraries(aarch64-launch PRIVATE weft weft-common)
if(CMAKE_CROSSCOMPILING)
    return()
endif()
add_subdirectory(tests)
if(NOT WEFT_SANITIZE)
    add_subdirectory(src/compiler)
    add_subdirectory(examples)
    add_subdirectory(bench)
    # What `make install` and the packages take.
    add_custom_target(shipped)
    add_dependencies(shipped weft weft-cli weft-compile)
endif()
