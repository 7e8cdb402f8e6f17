/* What is left of OpenCL's built-ins once the library is linked in: plain LLVM instructions and intrinsics, and calls
 * of these functions, which each target lowers. This header is OpenCL C. */
#pragma once

#define PRIMITIVE_VALUE __attribute__((const))
#define PRIMITIVE_COLLECTIVE __attribute__((convergent))

/* `dimension` is a literal 0, 1 or 2. */
PRIMITIVE_VALUE size_t __weft_global_id(uint dimension);
PRIMITIVE_VALUE size_t __weft_local_id(uint dimension);
PRIMITIVE_VALUE size_t __weft_group_id(uint dimension);
PRIMITIVE_VALUE size_t __weft_global_size(uint dimension);
PRIMITIVE_VALUE size_t __weft_global_offset(uint dimension);
PRIMITIVE_VALUE size_t __weft_local_size(uint dimension);
PRIMITIVE_VALUE size_t __weft_enqueued_local_size(uint dimension);
PRIMITIVE_VALUE size_t __weft_group_count(uint dimension);
PRIMITIVE_VALUE uint __weft_work_dim(void);

/* Orders all memory within the group. */
PRIMITIVE_COLLECTIVE void __weft_barrier(void);
/* Local memory for the built-ins' own use: a `ulong` for each work-item of the largest group, and one more. */
PRIMITIVE_VALUE local void *__weft_group_scratch(void);

/* A sub-group runs in lock-step. The size is a constant of 8, 16 or 32; only a group's last sub-group has fewer. */
PRIMITIVE_VALUE uint __weft_sub_group_size(void);
PRIMITIVE_VALUE uint __weft_sub_group_lane(void);
/* Bit n is set if lane n is active and its `condition` is not 0. */
PRIMITIVE_COLLECTIVE uint __weft_ballot(uint condition);
/* The `value` of lane `lane` modulo the size; arbitrary if that lane is not active. */
PRIMITIVE_COLLECTIVE uint __weft_shuffle(uint value, uint lane);
PRIMITIVE_COLLECTIVE void __weft_sub_group_barrier(void);

PRIMITIVE_VALUE global void *__weft_program_variables(void);
PRIMITIVE_VALUE global void *__weft_printf_buffer(void);
/* Where a generic pointer, given as an integer, points: 0 private, 1 global (or null), 3 local. */
PRIMITIVE_VALUE uint __weft_address_space(size_t address);

/* A constant: whether the target has a fused multiply-add. Where it has, `llvm.fmuladd` always becomes one. */
PRIMITIVE_VALUE uint __weft_has_fma(void);
/* 1 / sqrt(x) with a relative error under 1.5 * 2^-12. A denormal `x` may count as zero. */
PRIMITIVE_VALUE float __weft_rsqrt_estimate(float x);
