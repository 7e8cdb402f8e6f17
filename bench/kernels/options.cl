float normal_cdf(float x)
{
    return 0.5f * erfc(-x * M_SQRT1_2_F);
}

kernel void run(global float *call, global const float *spot, global const float *strike, global const float *years)
{
    size_t i = get_global_id(0);
    float spread = 0.3f * sqrt(years[i]);
    float d1 = (log(spot[i] / strike[i]) + 0.065f * years[i]) / spread;
    call[i] = spot[i] * normal_cdf(d1) - strike[i] * exp(-0.02f * years[i]) * normal_cdf(d1 - spread);
}
