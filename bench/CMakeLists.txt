# The scripts compile these for themselves. The targets give the linters their flags.
add_executable(probe EXCLUDE_FROM_ALL probe.c)
target_link_libraries(probe PRIVATE OpenCL)
add_executable(wire EXCLUDE_FROM_ALL wire.c)
