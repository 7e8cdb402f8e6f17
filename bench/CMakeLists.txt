# overheads.py compiles the probe for itself. This target gives the linters its flags.
add_executable(probe EXCLUDE_FROM_ALL probe.c)
target_link_libraries(probe PRIVATE OpenCL)
