kernel void run(global float *y, global const int *row_start, global const int *column, global const float *value,
                global const float *x)
{
    int row = get_global_id(0);
    float sum = 0;
    for (int k = row_start[row]; k < row_start[row + 1]; k++)
        sum += value[k] * x[column[k]];
    y[row] = sum;
}
