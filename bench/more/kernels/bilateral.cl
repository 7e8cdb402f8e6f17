/* A blur that keeps edges: neighbours count less the further they are in place and in value. */
kernel void run(global float *out, global const float *in, int size, int radius)
{
    int x = get_global_id(0), y = get_global_id(1);
    float centre = in[y * size + x], sum = 0, weights = 0;
    for (int dy = -radius; dy <= radius; dy++)
        for (int dx = -radius; dx <= radius; dx++) {
            if (x + dx < 0 || x + dx >= size || y + dy < 0 || y + dy >= size)
                continue;
            float value = in[(y + dy) * size + x + dx];
            float weight = exp(-0.125f * (dx * dx + dy * dy) - 20 * (value - centre) * (value - centre));
            sum += weight * value;
            weights += weight;
        }
    out[y * size + x] = sum / weights;
}
