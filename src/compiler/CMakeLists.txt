# weft-compile, the only program that links LLVM.
option(WEFT_STATIC_LLVM "Link Clang, LLVM and lld into weft-compile, which then starts sooner" ON)

find_program(WEFT_LLVM_CONFIG NAMES llvm-config-22 llvm-config REQUIRED)
function(weft_llvm_config variable)
    execute_process(COMMAND ${WEFT_LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE
                    COMMAND_ERROR_IS_FATAL ANY)
    separate_arguments(output UNIX_COMMAND "${output}")
    set(${variable} ${output} PARENT_SCOPE)
endfunction()
weft_llvm_config(WEFT_LLVM_VERSION --version)
weft_llvm_config(WEFT_LLVM_BIN --bindir)
weft_llvm_config(WEFT_LLVM_LIB --libdir)
weft_llvm_config(WEFT_LLVM_INCLUDE --includedir)
if(NOT WEFT_LLVM_VERSION MATCHES "^22\\.")
    message(FATAL_ERROR "Weft needs LLVM 22, but ${WEFT_LLVM_CONFIG} is of ${WEFT_LLVM_VERSION}")
endif()
include_directories(SYSTEM ${WEFT_LLVM_INCLUDE})

add_subdirectory(builtins)

file(GLOB_RECURSE compiler_sources CONFIGURE_DEPENDS *.c *.cpp)
list(FILTER compiler_sources EXCLUDE REGEX "/compiler/builtins/")
add_executable(weft-compile ${compiler_sources})
target_compile_options(weft-compile PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions -fno-rtti -O1>)
target_link_libraries(weft-compile PRIVATE weft-builtins weft-common)
# The build ID names this compiler in the cache and in program binaries.
target_link_options(weft-compile PRIVATE -B${WEFT_LLVM_BIN} -fuse-ld=lld LINKER:--build-id=sha1,--as-needed)
target_link_directories(weft-compile PRIVATE ${WEFT_LLVM_LIB})

set(base_header ${WEFT_LLVM_LIB}/clang/22/include/opencl-c-base.h)
set(own_header ${CMAKE_CURRENT_SOURCE_DIR}/front/prelude.h)
set_source_files_properties(front/source.c PROPERTIES OBJECT_DEPENDS "${base_header};${own_header}"
                            COMPILE_DEFINITIONS "BASE_HEADER=\"${base_header}\";OWN_HEADER=\"${own_header}\"")

target_link_libraries(weft-compile PRIVATE lldELF lldCommon z)
if(NOT WEFT_STATIC_LLVM)
    target_link_libraries(weft-compile PRIVATE clang-cpp LLVM zstd)
    return()
endif()

set(clang_libraries CodeGen Frontend Options Serialization Parse Sema APINotes Analysis AnalysisLifetimeSafety
                    ASTMatchers Edit AST Lex Basic Support)
list(TRANSFORM clang_libraries PREPEND clang)
set(targets X86 AArch64 NVPTX)
weft_llvm_config(llvm_libraries --link-static --libs ${targets} coverage dtlto frontenddriver frontendhlsl
                 frontendopenmp lto option passes)
list(FILTER llvm_libraries EXCLUDE REGEX Polly)
# What remains, glibc and zlib, is on every machine.
find_library(WEFT_ZSTD NAMES libzstd.a zstd REQUIRED)
target_link_libraries(weft-compile PRIVATE ${clang_libraries} ${llvm_libraries} ${WEFT_ZSTD})
set_target_properties(weft-compile PROPERTIES SKIP_BUILD_RPATH ON)
# Without relocations and shared libraries, the process has nothing to do before `main` but LLVM's constructors.
target_link_options(weft-compile PRIVATE -no-pie -static-libstdc++ -static-libgcc LINKER:--gc-sections,--strip-debug)

# For link-time optimisation, lld refers to every target and to Polly.
weft_llvm_config(unused_targets --targets-built)
list(REMOVE_ITEM unused_targets ${targets})
set(unused_symbols _Z18getPollyPluginInfov)
foreach(target IN LISTS unused_targets)
    foreach(part Target TargetInfo TargetMC AsmPrinter AsmParser)
        list(APPEND unused_symbols LLVMInitialize${target}${part})
    endforeach()
endforeach()
list(TRANSFORM unused_symbols REPLACE "(.+)" "LINKER:--defsym=\\1=weft_unused_part")
target_link_options(weft-compile PRIVATE ${unused_symbols})
