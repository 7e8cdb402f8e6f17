/* What OpenCL C declares beyond Clang's own tables and opencl-c-base.h. This header is OpenCL C. Every build parses it,
 * so long lists belong under the macro of their extension. */

#if defined(cl_intel_subgroups) && defined(__WEFT_INTEL_FUNCTIONS)
#define __DECLARE __attribute__((overloadable, convergent))
#define __SHUFFLES(type) \
    __DECLARE type intel_sub_group_shuffle(type, uint), intel_sub_group_shuffle_xor(type, uint), \
        intel_sub_group_shuffle_down(type, type, uint), intel_sub_group_shuffle_up(type, type, uint);
#define __VECTOR_SHUFFLES(n) __SHUFFLES(float##n) __SHUFFLES(int##n) __SHUFFLES(uint##n)
#define __BLOCK_READS(...) \
    __DECLARE uint intel_sub_group_block_read(__VA_ARGS__); \
    __DECLARE uint2 intel_sub_group_block_read2(__VA_ARGS__); \
    __DECLARE uint4 intel_sub_group_block_read4(__VA_ARGS__); \
    __DECLARE uint8 intel_sub_group_block_read8(__VA_ARGS__);
#define __BLOCK_WRITES(...) \
    __DECLARE void intel_sub_group_block_write(__VA_ARGS__, uint), intel_sub_group_block_write2(__VA_ARGS__, uint2), \
        intel_sub_group_block_write4(__VA_ARGS__, uint4), intel_sub_group_block_write8(__VA_ARGS__, uint8);

// clang-format off
__VECTOR_SHUFFLES() __VECTOR_SHUFFLES(2) __VECTOR_SHUFFLES(3)
__VECTOR_SHUFFLES(4) __VECTOR_SHUFFLES(8) __VECTOR_SHUFFLES(16)
__SHUFFLES(long) __SHUFFLES(ulong)
#ifdef cl_khr_fp64
__SHUFFLES(double)
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
__SHUFFLES(half)
#pragma OPENCL EXTENSION cl_khr_fp16 : disable
#endif
__BLOCK_READS(const __global uint *) __BLOCK_WRITES(__global uint *)
#ifdef __IMAGE_SUPPORT__
__BLOCK_READS(__read_only image2d_t, int2) __BLOCK_WRITES(__write_only image2d_t, int2)
#endif
#ifdef __opencl_c_read_write_images
__BLOCK_READS(__read_write image2d_t, int2) __BLOCK_WRITES(__read_write image2d_t, int2)
#endif
// clang-format on

#undef __DECLARE
#undef __SHUFFLES
#undef __VECTOR_SHUFFLES
#undef __BLOCK_READS
#undef __BLOCK_WRITES
#endif
