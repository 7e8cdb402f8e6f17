float uniform_random(ulong *state)
{
    *state = *state * 6364136223846793005UL + 1442695040888963407UL;
    return ((*state >> 41) + 0.5f) / (1 << 23);
}

/* The pay-off of an option on the mean price along a random path, which ends early at a barrier price. */
kernel void run(global float *out, int steps)
{
    ulong state = get_global_id(0) * 0x9E3779B97F4A7C15UL;
    float price = 100, sum = 0;
    for (int step = 0; step < steps; step++) {
        float radius = sqrt(-2 * log(uniform_random(&state)));
        price *= exp(0.03f * radius * cos(2 * M_PI_F * uniform_random(&state)));
        if (price < 80) {
            sum = 0;
            break;
        }
        sum += price;
    }
    out[get_global_id(0)] = fmax(sum / steps - 100, 0);
}
