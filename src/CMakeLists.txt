# libweft.so, the folder that offers it to the ICD loader, and the command line.
find_package(Threads REQUIRED)

# Unit tests link these objects directly.
weft_sources(runtime_sources api core devices)
add_library(weft-runtime OBJECT ${runtime_sources})
target_link_libraries(weft-runtime PUBLIC weft-common Threads::Threads ${CMAKE_DL_LIBS})

add_library(weft SHARED)
target_link_libraries(weft PRIVATE weft-runtime)
# Its threads outlive any dlclose, and its calls of its own entry points must not reach the loader's.
target_link_options(weft PRIVATE LINKER:-z,nodelete LINKER:-Bsymbolic LINKER:--as-needed)

file(GENERATE OUTPUT ${PROJECT_BINARY_DIR}/icd/weft.icd CONTENT "$<TARGET_FILE:weft>\n")
