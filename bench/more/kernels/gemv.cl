/* A matrix times a vector, with one group of 64 per row. */
kernel void run(global float *out, global const float *matrix, global const float *vector, int columns)
{
    local float part[64];
    int l = get_local_id(0), row = get_group_id(0);
    float sum = 0;
    for (int column = l; column < columns; column += 64)
        sum += matrix[row * columns + column] * vector[column];
    part[l] = sum;
    for (int step = 32; step > 0; step >>= 1) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (l < step)
            part[l] += part[l + step];
    }
    if (l == 0)
        out[row] = part[0];
}
