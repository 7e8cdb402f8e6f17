/* The size of the gradient, from a 16x16 tile and its rim in local memory. */
kernel void run(global float *out, global const uchar *in, int width, int height)
{
    local float tile[18][18];
    int lx = get_local_id(0), ly = get_local_id(1);
    int left = get_group_id(0) * 16 - 1, top = get_group_id(1) * 16 - 1;
    for (int i = ly * 16 + lx; i < 18 * 18; i += 256)
        tile[i / 18][i % 18] = in[clamp(top + i / 18, 0, height - 1) * width + clamp(left + i % 18, 0, width - 1)];
    barrier(CLK_LOCAL_MEM_FENCE);
    float gx = tile[ly][lx + 2] + 2 * tile[ly + 1][lx + 2] + tile[ly + 2][lx + 2] - tile[ly][lx] -
               2 * tile[ly + 1][lx] - tile[ly + 2][lx];
    float gy = tile[ly + 2][lx] + 2 * tile[ly + 2][lx + 1] + tile[ly + 2][lx + 2] - tile[ly][lx] -
               2 * tile[ly][lx + 1] - tile[ly][lx + 2];
    out[get_global_id(1) * width + get_global_id(0)] = sqrt(gx * gx + gy * gy);
}
