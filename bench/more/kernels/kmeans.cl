/* The nearest centre for each point. A point's features lie side by side. */
kernel void run(global int *out, global const float *points, global const float *centres, int count, int features)
{
    int id = get_global_id(0), nearest = 0;
    float least = FLT_MAX;
    for (int c = 0; c < count; c++) {
        float square = 0;
        for (int f = 0; f < features; f++) {
            float offset = points[id * features + f] - centres[c * features + f];
            square += offset * offset;
        }
        if (square < least) {
            least = square;
            nearest = c;
        }
    }
    out[id] = nearest;
}
