/* The program of each binary in this folder, built with -cl-std=CL3.0. A binary is never made again. */
typedef struct {
    char scale;
    long offset;
} line;

global int launches = 100;

kernel void k(global int *out, line f, local int *slots, constant int *table)
{
    size_t i = get_local_id(0);
    slots[i] = max(table[i], 1) * f.scale + f.offset;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = slots[get_local_size(0) - 1 - i] + launches;
}
