/* Finds how crowded each sensor's level is among all the others. The host defines SENSORS, SAMPLES and GROUP. */

/* Light: one addition for each sample. A work-group takes one sensor. */
kernel void average(global const float *samples, global float *levels)
{
    local float parts[GROUP];
    size_t sensor = get_group_id(0), lane = get_local_id(0);
    float sum = 0;
    for (int i = 0; i < SAMPLES; i += GROUP)
        sum += samples[sensor * SAMPLES + i + lane];
    parts[lane] = sum;
    for (size_t apart = GROUP / 2; apart; apart /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < apart)
            parts[lane] += parts[lane + apart];
    }
    if (lane == 0)
        levels[sensor] = parts[0] / SAMPLES;
}

/* Dense: every level against every other. */
kernel void density(global const float *levels, global float *densities)
{
    float own = levels[get_global_id(0)], sum = 0;
    for (int other = 0; other < SENSORS; other++) {
        float distance = 8 * (levels[other] - own);
        sum += exp(-distance * distance);
    }
    densities[get_global_id(0)] = sum / SENSORS;
}
