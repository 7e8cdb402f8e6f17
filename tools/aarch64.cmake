# A CMake toolchain that cross-builds the runtime for AArch64 with Debian's gcc-aarch64-linux-gnu. Such a tree leaves out
# weft-compile: its programs come from `weft build`.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
# The runtime links no library but the C library, and takes only headers from this machine. OpenSSL keeps two of those
# in the folder of this machine's architecture; they say the same for every 64-bit Linux.
set(CMAKE_C_FLAGS_INIT "-idirafter /usr/include -idirafter /usr/include/${CMAKE_HOST_SYSTEM_PROCESSOR}-linux-gnu")
