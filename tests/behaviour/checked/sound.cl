/* Kernels that come close to a fault, but have none. */
// clang-format off: the test finds each kernel and what to expect by its line
#include "common.h"

typedef struct { global const int *begin, *end; } range;
typedef struct { int count; int rest[1]; } packet;
global int total = 5;

int last_of(const range *r) { return r->end[-1]; }
__attribute__((noinline)) int *pick(int *a, int *b, bool first) { return first ? a : b; }

KERNEL(whole_buffers) { out[I] = in[n - 1 - I] + table[I] + fetch(in, I) + vload3(20, in + 1).z + total; }
KERNEL(guarded) { if (I + 1 < n) out[I] = in[I + 1]; }
KERNEL(pointer_out_and_back) { global const int *from_one = in - 1000; out[I] = from_one[I + 1000]; }
KERNEL(ends_in_memory) {
    range ranges[2] = {{in, in + n}, {in - 1, in + 1}};
    out[I] = last_of(&ranges[I & 1]) + ranges[I & 1].begin[1];
}
KERNEL(end_of_one_is_start_of_next) {
    local int first[16], second[16];
    if (I < 16)
        first[I] = second[I] = I;
    BARRIER;
    local int *places[2] = {first + 16, second};
    out[I] = places[I & 1][I & 1 ? 15 : -16];
}
KERNEL(hidden_in_integers) {
    int own[2] = {1, 2};
    size_t numbers[3] = {(size_t)(int *)own, (size_t)(const int *)in, (size_t)(int *)&total};
    out[I] = *(int *)numbers[I % 3] + *(global int *)((size_t)out + ((size_t)in - (size_t)out));
}
KERNEL(rows_as_one) {
    int grid[2][3] = {{1, 2, 3}, {4, 5, 6}}, *flat = &grid[0][0];
    out[I] = flat[I % 6] + ((global const packet *)in)->rest[I % 63];
}
KERNEL(mixed_spaces) { int own = 0; *pick(&own, out + I, I & 1) = 9; out[I] += own; }
KERNEL(reduction) {
    local int sums[64];
    sums[I] = in[I];
    for (int step = 32; step; step /= 2) {
        BARRIER;
        if (I < step)
            sums[I] += sums[I + step];
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    out[I] = sums[0] + work_group_scan_inclusive_add(I);
}
KERNEL(barrier_that_all_skip) { if (in[0]) BARRIER; if (table[1]) BARRIER; }
KERNEL(neighbouring_bytes) { shared[I % 50] = 0; BARRIER; ((local char *)shared)[I] = I; BARRIER; out[I] = shared[I / 4]; }
KERNEL(one_value_from_all) { *shared = n; out[I] = *shared; }
KERNEL(one_value_from_all_lanes) { *shared = n; out[I] = *shared + get_sub_group_size(); }
KERNEL(only_atomics) {
    if (I < 4)
        shared[I] = 0;
    BARRIER;
    atomic_add(shared + I % 4, I);
    BARRIER;
    out[I] = shared[I % 4];
}
KERNEL(under_a_lock) {
    if (I < 2)
        shared[I] = 0;
    BARRIER;
    while (atomic_cmpxchg(shared, 0, 1));
    shared[1] += I;
    atomic_xchg(shared, 0);
    BARRIER;
    out[I] = shared[1];
}
KERNEL(copies) {
    event_t done = async_work_group_copy(shared, in + 14, 50, 0);
    wait_group_events(1, &done);
    if (I < 50)
        shared[49 - I] *= 2;
    BARRIER;
    done = async_work_group_copy(out, shared, 50, 0);
    wait_group_events(1, &done);
}
KERNEL(within_sub_groups) {
    local int values[64];
    values[I] = I;
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    out[I] = values[I ^ 1] + sub_group_scan_exclusive_add(in[I]);
}
KERNEL(maths_and_printf) {
    float whole, angle = in[I] * 1e9f;
    out[I] = 1000 * (sin(angle) + fract(I / 7.0f, &whole) + whole + lgamma(I + 1.0));
    if (I == 5)
        printf("%s %d\n", "item", I);
}
