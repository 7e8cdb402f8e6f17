# libweft.so, the folder that offers it to the ICD loader, and the command line.
find_package(Threads REQUIRED)

# Unit tests link these objects directly.
weft_sources(runtime_sources api core devices)
add_library(weft-runtime OBJECT ${runtime_sources})
target_link_libraries(weft-runtime PUBLIC weft-common Threads::Threads m ${CMAKE_DL_LIBS})

add_library(weft SHARED)
target_link_libraries(weft PRIVATE weft-runtime)
# Its threads outlive any dlclose, and its calls of its own entry points must not reach the loader's.
target_link_options(weft PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic LINKER:--as-needed LINKER:--no-undefined)

file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/icd/weft.icd CONTENT "$<TARGET_FILE:weft>\n")

weft_sources(cli_sources cli)
add_executable(weft-cli ${cli_sources})
target_link_libraries(weft-cli PRIVATE weft weft-common)
set_target_properties(weft-cli PROPERTIES OUTPUT_NAME weft BUILD_RPATH_USE_ORIGIN ON)
