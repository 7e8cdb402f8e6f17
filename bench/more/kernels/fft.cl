/* One 512-point complex transform per group of 256: Stockham's radix-2 passes in local memory. */
kernel void run(global float2 *out, global const float2 *in)
{
    local float2 data[512];
    int l = get_local_id(0), base = get_group_id(0) * 512;
    data[l] = in[base + l];
    data[l + 256] = in[base + l + 256];
    for (int span = 1; span < 512; span *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int k = l & (span - 1);
        float angle = -M_PI_F * k / span, c = cos(angle), s = sin(angle);
        float2 a = data[l], b = data[l + 256];
        b = (float2)(b.x * c - b.y * s, b.x * s + b.y * c);
        barrier(CLK_LOCAL_MEM_FENCE);
        data[2 * l - k] = a + b;
        data[2 * l - k + span] = a - b;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[base + l] = data[l];
    out[base + l + 256] = data[l + 256];
}
