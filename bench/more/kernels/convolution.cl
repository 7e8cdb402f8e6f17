/* A 3x3 layer of a neural network, without padding, and its activation. One work-item makes one output. */
kernel void run(global float *out, global const float *in, global const float *weights, int channels, int size)
{
    int x = get_global_id(0), y = get_global_id(1), filter = get_global_id(2), wide = size + 2;
    float sum = 0;
    for (int c = 0; c < channels; c++)
        for (int dy = 0; dy < 3; dy++)
            for (int dx = 0; dx < 3; dx++)
                sum += in[(c * wide + y + dy) * wide + x + dx] * weights[((filter * channels + c) * 3 + dy) * 3 + dx];
    out[(filter * size + y) * size + x] = fmax(sum, 0);
}
