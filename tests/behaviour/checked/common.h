/* launch.py runs every kernel as one group of 64. Each buffer holds the ints from 0 to 63, and `in` is a sub-buffer
 * in the middle of a larger one. `shared` has 50 ints, and `n` is 64. */
#define KERNEL(name) \
    kernel void name(global int *out, global const int *in, constant int *table, local int *shared, int n)
#define I ((int)get_global_id(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)

int fetch(const int *from, int index)
{
    return from[index];
}
