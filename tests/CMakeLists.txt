# Each file in unit/ and api/ is one cmocka program, built as tests/FOLDER/NAME.

weft_sources(mock_sources cuda)
add_library(cuda-mock MODULE ${mock_sources})
target_link_libraries(cuda-mock PRIVATE weft-common pthread)
set_target_properties(cuda-mock PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# A vendor's driver for the bridge's tests.
weft_sources(driver_sources driver)
add_library(offline SHARED ${driver_sources})

add_subdirectory(faults)
add_subdirectory(soak)

function(weft_fuzz_options target)
    target_compile_definitions(${target} PRIVATE BINARY_PATH="${PROJECT_SOURCE_DIR}/tests/behaviour/binaries/version_1.bin")
    target_compile_options(${target} PRIVATE -Wno-missing-field-initializers)
endfunction()

if(WEFT_SANITIZE MATCHES fuzzer)
    add_subdirectory(fuzz)
else()
    # Never built: it tells clang-tidy how they compile.
    weft_sources(fuzz_sources fuzz)
    add_library(fuzz-sources OBJECT EXCLUDE_FROM_ALL ${fuzz_sources})
    weft_fuzz_options(fuzz-sources)
endif()

find_library(CMOCKA_LIBRARY cmocka)
if(NOT CMOCKA_LIBRARY)
    message(STATUS "cmocka is not installed: the C tests are not built")
    return()
endif()

function(weft_test_programs folder)
    file(GLOB files CONFIGURE_DEPENDS ${folder}/*.c)
    foreach(file IN LISTS files)
        get_filename_component(name ${file} NAME_WE)
        add_executable(${folder}-${name} ${file})
        set_target_properties(${folder}-${name} PROPERTIES
            OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
        target_link_libraries(${folder}-${name} PRIVATE ${ARGN} ${CMOCKA_LIBRARY} m pthread ${CMAKE_DL_LIBS})
    endforeach()
endfunction()

weft_test_programs(unit weft-runtime weft-server)
target_link_options(unit-coherence PRIVATE LINKER:--wrap=malloc)
weft_test_programs(api OpenCL)
