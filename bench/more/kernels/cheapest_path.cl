/* The cheapest way down each strip of a cost grid, a row at a time, stepping at most one column sideways. */
kernel void run(global int *out, global const uchar *cost, int rows)
{
    local int above[256];
    int l = get_local_id(0), x = get_global_id(0), width = get_global_size(0), total = 0;
    for (int row = 0; row < rows; row++) {
        above[l] = total;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l > 0)
            total = min(total, above[l - 1]);
        if (l < 255)
            total = min(total, above[l + 1]);
        total += cost[row * width + x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[x] = total;
}
