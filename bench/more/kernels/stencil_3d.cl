#define AT(x, y, z) (((z) * n + (y)) * n + (x))

/* A step of heat flow in a cube. Each work-item marches along z, with its column's neighbours in registers. */
kernel void run(global float *out, global const float *in, int n)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x == 0 || y == 0 || x == n - 1 || y == n - 1)
        return;
    float below = in[AT(x, y, 0)], here = in[AT(x, y, 1)];
    for (int z = 1; z < n - 1; z++) {
        float above = in[AT(x, y, z + 1)];
        float around = in[AT(x - 1, y, z)] + in[AT(x + 1, y, z)] + in[AT(x, y - 1, z)] + in[AT(x, y + 1, z)];
        out[AT(x, y, z)] = 0.4f * here + 0.1f * (around + below + above);
        below = here;
        here = above;
    }
}
