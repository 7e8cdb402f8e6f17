/* Each kernel has one fault. The comment on its line gives the work-item and a part of the message. */
// clang-format off: the test finds each kernel and what to expect by its line
#include "common.h"

typedef struct { global int *data; int count; } view;
typedef struct { int weights[4]; int bias; } layer;
typedef struct { int words[5]; } record;
constant int primes[4] = {2, 3, 5, 7};
global int counters[4];

void put(global int *to, int index) { to[index] = 1; } // helper 63: write outside the buffer 'out'
global int *past(global int *p, int n) { return p + n; }
int through(const view *v, int index) { return v->data[index]; } // pointer_in_struct 63: the buffer 'out'
void wait_for_all(void) { BARRIER; } // helper_from_two_places 0: others wait at another

KERNEL(one_too_far) { out[I + 1] = 0; } // one_too_far 63: write outside the buffer 'out': 4 bytes at offset 256, but its size is 256
KERNEL(before_start) { out[I] = in[I - 1]; } // before_start 0: read outside the buffer 'in': 4 bytes at offset -4
KERNEL(sub_buffer) { out[I] = in[I + 1]; } // sub_buffer 63: read outside the buffer 'in'
KERNEL(far_away) { out[(long)I << 40] = 1; } // far_away 1: at offset 4398046511104
KERNEL(into_another_buffer) { out[I] = in[out - in]; } // into_another_buffer 0: the buffer 'in'
KERNEL(constant_buffer) { out[I] = table[I * 2]; } // constant_buffer 32: the constant buffer 'table'
KERNEL(constant_array) { out[I] = primes[I / 15]; } // constant_array 60: the constant array 'primes'
KERNEL(program_variable) { counters[I / 15] = 1; } // program_variable 60: the program's variables
KERNEL(helper) { put(out, I + 1); }
KERNEL(returned_pointer) { *past(out, I + 2) = 1; } // returned_pointer 62: the buffer 'out'
KERNEL(selected) { out[I] = (I & 1 ? in : out)[I + (I == 9) * n]; } // selected 9: the buffer 'in'
KERNEL(walking) { for (global int *p = out; p <= out + n; p++) *p = 0; } // walking 0: at offset 256
KERNEL(wider_cast) { ((global long *)out)[I] = 1; } // wider_cast 32: 8 bytes at offset 256
KERNEL(through_integer) { *(global int *)(((size_t)out + 4 * I + 7) & ~3UL) = 1; } // through_integer 63: 'out'
KERNEL(pointer_in_struct) { view v = {out + 1, n}; out[I] = through(&v, I); }
KERNEL(array_of_pointers) {
    global const int *sources[2] = {out, in + n};
    out[I] = sources[I == 7][0]; // array_of_pointers 7: the buffer 'in'
}
KERNEL(generic_space) {
    int own[2] = {0};
    const int *p = I < 60 ? (const int *)in : (const int *)own;
    out[I] = p[I]; // generic_space 60: the private array of line 36
}
KERNEL(vector_load) { out[I] = vload4(0, in + I).w; } // vector_load 61: 16 bytes at offset 244
KERNEL(vector_store) { vstore3((int3)1, I, out); } // vector_store 21: 12 bytes at offset 252
KERNEL(half_store) { vstore_half(1.0f, 2 * I + 2, (global half *)out); } // half_store 63: 2 bytes
KERNEL(result_pointer) { frexp((float)I, out + I + 1); } // result_pointer 63: write outside
KERNEL(atomic) { atomic_inc(out + in[I] + 1); } // atomic 63: write outside the buffer 'out'
KERNEL(exchange) { while (atomic_cmpxchg(out + n, 0, 1) != 5); } // exchange 0: the buffer 'out'
KERNEL(endless_search) { int i = 0; while (in[i] != -1) i++; out[I] = i; } // endless_search 0: 'in'
KERNEL(struct_copy) { ((global record *)out)[I] = *(global const record *)in; } // struct_copy 12: 20 bytes
KERNEL(null_pointer) { global int *p = I == 3 ? 0 : out; p[1] = 1; } // null_pointer 3: at the address 0x4
KERNEL(made_up_pointer) { *(global int *)(size_t)(in[I] * 8 + 16) = 1; } // made_up_pointer 0: any buffer or array
KERNEL(copy_from_outside) {
    event_t done = async_work_group_copy(shared, in + 20, 50, 0); // copy_from_outside group: the buffer 'in'
    wait_group_events(1, &done);
}
KERNEL(copy_to_outside) {
    event_t done = async_work_group_strided_copy(shared, in, 51, 1, 0); // copy_to_outside group: 'shared'
    wait_group_events(1, &done);
}
KERNEL(local_argument) { shared[I] = 1; } // local_argument 50: the local memory 'shared': 4 bytes at offset 200
KERNEL(local_array) {
    local int first[63], second[64];
    second[I] = first[I] = 1; // local_array 63: the local array 'first'
}
KERNEL(local_row) {
    local int tile[9][8];
    tile[I / 8][I % 8 + (I == 15)] = 1; // local_row 15: an array within the local array 'tile'
}
KERNEL(local_atomic) { atomic_add(shared - I, 1); } // local_atomic 1: the local memory 'shared'
KERNEL(private_array) {
    int own[8] = {0};
    for (int i = 0; i <= 8; i++)
        own[i] = in[i]; // private_array 0: write outside the private array of line 69
    out[I] = own[I % 8];
}
KERNEL(private_fixed_index) { int own[2] = {1, 2}, k = 2; out[I] = own[k]; } // private_fixed_index 0: read outside
KERNEL(private_member) { layer l = {0}; l.weights[I / 15] = 1; out[I] = l.bias; } // private_member 60: within
KERNEL(private_across_barrier) {
    int own[4] = {0};
    BARRIER;
    own[I / 14] = 1; // private_across_barrier 56: the private array
}
KERNEL(with_sub_groups) { out[I + 1] = sub_group_reduce_add(I); } // with_sub_groups 63: the buffer 'out'

KERNEL(barrier_in_branch) { if (I < 40) BARRIER; } // barrier_in_branch 0: the others end without it
KERNEL(return_before_barrier) {
    if (I < 3)
        return;
    BARRIER; // return_before_barrier 3: only part of a group
}
KERNEL(two_barriers) {
    if (I & 1)
        { out[I] = in[I] * 3; BARRIER; out[I]++; }
    else
        BARRIER; // two_barriers 0: others wait at another
}
KERNEL(uneven_loop) { for (int i = I; i < 100; i += 64) BARRIER; } // uneven_loop 0: only part
KERNEL(helper_from_two_places) { if (I < 5) { wait_for_all(); out[I] = 1; } else wait_for_all(); }
KERNEL(partial_collective) { if (I) out[I] = work_group_reduce_add(1); } // partial_collective 1: only part

KERNEL(missing_barrier) {
    local int values[64];
    values[I] = in[I];
    out[I] = values[I ? I - 1 : 0]; // missing_barrier 1: race on the local array 'values'
}
KERNEL(overwritten_too_soon) {
    local int values[64];
    values[I] = in[I];
    BARRIER;
    out[I] = values[63 - I]; values[I] = 0; // overwritten_too_soon 32: race
}
KERNEL(two_writers) { shared[I / 2] = I; } // two_writers 1: race on the local memory 'shared'
KERNEL(plain_counter) { if (!I) *shared = 0; BARRIER; ++*shared; } // plain_counter 1: race
KERNEL(atomic_and_plain) {
    if (I == 0)
        *shared = 0;
    atomic_inc(shared); // atomic_and_plain 1: race
}
KERNEL(byte_in_word) { if (I == 0) *shared = 1; if (I == 9) out[I] = ((local char *)shared)[3]; } // byte_in_word 9: race
KERNEL(wrong_fence) {
    shared[I % 50] = 7 * (I % 50);
    barrier(CLK_GLOBAL_MEM_FENCE);
    out[I] = I == 5 ? shared[40] : 0; // wrong_fence 5: race
}
KERNEL(fence_for_barrier) { if (!I) *shared = n; mem_fence(CLK_LOCAL_MEM_FENCE); out[I] = *shared; } // fence_for_barrier 1: race
KERNEL(copy_not_awaited) {
    event_t done = async_work_group_copy(shared, in, 50, 0);
    out[I] = shared[I % 50]; // copy_not_awaited 0: race
    wait_group_events(1, &done);
}
KERNEL(generic_race) { int own; int *p = I < 62 ? (int *)&own : (int *)shared; *p = I; } // generic_race 63: race
KERNEL(across_sub_groups) {
    local int values[64];
    values[I] = I;
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    out[I] = values[I == 63 ? 0 : I]; // across_sub_groups 63: race
}
