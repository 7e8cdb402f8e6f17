/* Lennard-Jones forces from neighbour lists, which are stored neighbour by neighbour. */
kernel void run(global float4 *force, global const float4 *place, global const int *neighbours,
                global const int *counts, float cutoff)
{
    int id = get_global_id(0), total = get_global_size(0);
    float3 here = place[id].xyz, sum = 0;
    for (int k = 0; k < counts[id]; k++) {
        float3 offset = here - place[neighbours[k * total + id]].xyz;
        float square = dot(offset, offset);
        if (square < cutoff * cutoff) {
            float inverse = 1 / square, sixth = inverse * inverse * inverse;
            sum += offset * (24 * inverse * sixth * (2 * sixth - 1));
        }
    }
    force[id] = (float4)(sum, 0);
}
