/* Stands in for the parts of LLVM that lld refers to and that never run: see CMakeLists.txt. */

void weft_unused_part(void);

void weft_unused_part(void)
{
}
