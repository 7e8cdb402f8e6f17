# The built-in functions: library/ is compiled to IR, packed into an archive, and embedded beside the code that links it.
find_file(WEFT_LIBCLC nvptx64--.bc PATHS /usr/lib/clc /usr/lib64/clc /usr/share/clc ${WEFT_LLVM_LIB}/clc REQUIRED)

# Clang's table of built-ins would hide a function's other overloads once one is defined, so use its header.
set(opencl_flags
    --target=spir64 -cl-std=CL3.0 -cl-no-stdinc -include opencl-c.h -cl-fp32-correctly-rounded-divide-sqrt
    -O2 -fno-vectorize -fno-slp-vectorize -fno-jump-tables -fno-strict-aliasing -fomit-frame-pointer
    -Wall -Wextra -Werror -I${PROJECT_SOURCE_DIR}/src -S -emit-llvm)
function(weft_add_builtins source suffix)
    cmake_path(GET source STEM name)
    set(module ${CMAKE_CURRENT_BINARY_DIR}/${name}${suffix}.ll)
    add_custom_command(OUTPUT ${module} DEPENDS ${source} DEPFILE ${module}.d COMMENT "Building ${name}${suffix}.ll"
                       COMMAND ${WEFT_LLVM_BIN}/clang ${opencl_flags} ${ARGN} -MD -MF ${module}.d ${source} -o ${module}
                       VERBATIM)
    set(library_modules ${library_modules} ${module} PARENT_SCOPE)
endfunction()

file(GLOB library_sources CONFIGURE_DEPENDS library/*.cl)
foreach(source IN LISTS library_sources)
    weft_add_builtins(${source} "")
endforeach()
file(GLOB ptx_sources CONFIGURE_DEPENDS library/ptx/*.cl)
foreach(source IN LISTS ptx_sources)
    weft_add_builtins(${source} -ptx)
endforeach()
file(GLOB real_sources CONFIGURE_DEPENDS library/real/*.cl)
foreach(source IN LISTS real_sources)
    weft_add_builtins(${source} -float -DREAL_BITS=32)
    weft_add_builtins(${source} -double -DREAL_BITS=64)
endforeach()

add_executable(pack-builtins tools/pack.c signature.c)
set_target_properties(pack-builtins PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_directories(pack-builtins PRIVATE ${WEFT_LLVM_LIB})
target_link_libraries(pack-builtins PRIVATE weft-common LLVM)

set(archive ${CMAKE_CURRENT_BINARY_DIR}/builtins.archive)
add_custom_command(OUTPUT ${archive} DEPENDS pack-builtins ${WEFT_LIBCLC} ${library_modules}
                   COMMAND pack-builtins ${archive} ${WEFT_LIBCLC} ${library_modules} VERBATIM)

file(GLOB linker_sources CONFIGURE_DEPENDS *.c)
add_library(weft-builtins STATIC ${linker_sources} ${archive})
target_link_libraries(weft-builtins PUBLIC weft-common)
set_source_files_properties(archive.c PROPERTIES OBJECT_DEPENDS ${archive} COMPILE_DEFINITIONS ARCHIVE_PATH="${archive}")
