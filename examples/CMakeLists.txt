add_subdirectory(devices)
add_subdirectory(video)

add_executable(particles particles.c)
set_target_properties(particles PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(particles PRIVATE OpenCL GL X11 m)

find_package(PNG)
if(NOT PNG_FOUND)
    message(STATUS "libpng is not installed: the example is not built")
    return()
endif()

add_executable(vortex_street vortex_street.c)
set_target_properties(vortex_street PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(vortex_street PRIVATE OpenCL PNG::PNG m)
