kernel void run(global float *out, global const float *in, int w, int h)
{
    int x = get_global_id(0), y = get_global_id(1);
    float centre = in[y * w + x];
    if (x > 0 && y > 0 && x < w - 1 && y < h - 1)
        centre = 0.2f * (centre + in[y * w + x - 1] + in[y * w + x + 1] + in[(y - 1) * w + x] + in[(y + 1) * w + x]);
    out[y * w + x] = centre;
}
