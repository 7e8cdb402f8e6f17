/* Sorts each group's keys by their low four bits: four stable splits, each with a work-efficient scan. */
kernel void run(global uint *out, global const uint *in)
{
    local uint keys[256], sums[256], zeros;
    int l = get_local_id(0);
    uint key = in[get_global_id(0)];
    for (int bit = 0; bit < 4; bit++) {
        uint is_zero = !(key >> bit & 1);
        sums[l] = is_zero;
        for (int step = 1; step < 256; step *= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int right = (2 * l + 2) * step - 1;
            if (right < 256)
                sums[right] += sums[right - step];
        }
        if (l == 0) {
            zeros = sums[255];
            sums[255] = 0;
        }
        for (int step = 128; step > 0; step /= 2) {
            barrier(CLK_LOCAL_MEM_FENCE);
            int right = (2 * l + 2) * step - 1;
            if (right < 256) {
                uint left = sums[right - step];
                sums[right - step] = sums[right];
                sums[right] += left;
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        keys[is_zero ? sums[l] : zeros + l - sums[l]] = key;
        barrier(CLK_LOCAL_MEM_FENCE);
        key = keys[l];
    }
    out[get_global_id(0)] = key;
}
