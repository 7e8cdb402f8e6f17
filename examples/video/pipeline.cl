/* Keeps what moves sharp, and puts the scenery out of focus. The host defines the size of the input (IN_WIDTH,
 * IN_HEIGHT) and of the output (WIDTH, HEIGHT, both even), the lens's RADIUS, and FULL_RANGE. */

#define PADDED_WIDTH (WIDTH + 2 * RADIUS)

/* BT.601, from bytes to the range 0 to 1. */
#define BLACK (FULL_RANGE ? 0.0f : 16.0f)
#define LUMA_SPAN (FULL_RANGE ? 255.0f : 219.0f)
#define CHROMA_SPAN (FULL_RANGE ? 255.0f : 224.0f)

kernel void to_rgb(global const uchar *frame, global uchar4 *rgb)
{
    int x = get_global_id(0), y = get_global_id(1);
    int chroma_width = (IN_WIDTH + 1) / 2, chroma_plane = chroma_width * ((IN_HEIGHT + 1) / 2);
    int chroma = IN_WIDTH * IN_HEIGHT + y / 2 * chroma_width + x / 2;
    float luma = (frame[y * IN_WIDTH + x] - BLACK) / LUMA_SPAN;
    float u = (frame[chroma] - 128) / CHROMA_SPAN, v = (frame[chroma + chroma_plane] - 128) / CHROMA_SPAN;
    float4 colour = (float4)(luma + 1.402f * v, luma - 0.344136f * u - 0.714136f * v, luma + 1.772f * u, 0);
    rgb[y * IN_WIDTH + x] = convert_uchar4_sat_rte(255 * colour);
}

/* To half the width and height. */
kernel void resize(global const uchar4 *rgb, global float4 *sharp)
{
    int x = get_global_id(0), y = get_global_id(1);
    global const uchar4 *top = rgb + 2 * y * IN_WIDTH + 2 * x, *bottom = top + IN_WIDTH;
    float4 sum =
        convert_float4(top[0]) + convert_float4(top[1]) + convert_float4(bottom[0]) + convert_float4(bottom[1]);
    sharp[y * WIDTH + x] = sum / (4 * 255);
}

/* Takes out the sensor's noise, which would look like movement. */
kernel void blur(global const float4 *sharp, global float4 *smooth)
{
    const float binomial[5] = {1, 4, 6, 4, 1};
    int x = get_global_id(0), y = get_global_id(1);
    float4 sum = 0;
    for (int j = 0; j < 5; j++)
        for (int i = 0; i < 5; i++)
            sum += binomial[i] * binomial[j] *
                   sharp[clamp(y + j - 2, 0, HEIGHT - 1) * WIDTH + clamp(x + i - 2, 0, WIDTH - 1)];
    smooth[y * WIDTH + x] = sum / 256;
}

/* `model` takes a small step towards each frame, so it settles on each pixel's median; its w is 0 before the first.
 * `scenery` gets the colour times its weight as background, and that weight. Its margin of RADIUS stays zero. */
kernel void model_background(global const float4 *smooth, global float4 *model, global float *motion,
                             global float4 *scenery)
{
    int x = get_global_id(0), y = get_global_id(1), i = y * WIDTH + x;
    float4 colour = (float4)(smooth[i].xyz, 1), known = model[i].w > 0 ? model[i] : colour, change = colour - known;
    float moving = smoothstep(0.01f, 0.06f, dot(change, change));
    model[i] = known + clamp(change, -0.004f, 0.004f);
    motion[i] = moving;
    scenery[(y + RADIUS) * PADDED_WIDTH + x + RADIUS] = colour * (1 - moving);
}

/* A lens's aperture is not separable, so each pixel takes the whole square around it. A work-item does one channel. */
kernel void defocus(global const float *scenery, constant float *aperture, global float *soft)
{
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int j = 0; j <= 2 * RADIUS; j++)
        for (int i = 0; i <= 2 * RADIUS; i++)
            sum += aperture[j * (2 * RADIUS + 1) + i] * scenery[4 * ((y + j) * PADDED_WIDTH + i) + x];
    soft[4 * y * WIDTH + x] = sum;
}

/* Lays what moves over the soft scenery, and darkens the corners. */
kernel void compose(global const float4 *sharp, global const float4 *soft, global const float *motion,
                    global float4 *picture)
{
    int x = get_global_id(0), y = get_global_id(1), i = y * WIDTH + x;
    /* Deep inside a moving thing there is no scenery to go by. */
    float4 behind = (soft[i] + 0.01f * sharp[i]) / (soft[i].w + 0.01f);
    float2 off_centre = (float2)(x + 0.5f, y + 0.5f) / (float2)(WIDTH, HEIGHT) - 0.5f;
    picture[i] = mix(behind, sharp[i], motion[i]) * (1 - 0.6f * dot(off_centre, off_centre));
}

float luma_of(float4 colour)
{
    return 0.299f * colour.x + 0.587f * colour.y + 0.114f * colour.z;
}

/* Each work-item makes a square of four pixels, which share their chroma. */
kernel void to_yuv(global const float4 *picture, global uchar *frame)
{
    int x = get_global_id(0), y = get_global_id(1);
    float4 mean = 0;
    for (int j = 0; j < 2; j++)
        for (int i = 0; i < 2; i++) {
            int pixel = (2 * y + j) * WIDTH + 2 * x + i;
            frame[pixel] = convert_uchar_sat_rte(BLACK + LUMA_SPAN * luma_of(picture[pixel]));
            mean += picture[pixel] / 4;
        }
    int chroma = WIDTH * HEIGHT + y * (WIDTH / 2) + x;
    frame[chroma] = convert_uchar_sat_rte(128 + CHROMA_SPAN * (mean.z - luma_of(mean)) / 1.772f);
    frame[chroma + WIDTH * HEIGHT / 4] = convert_uchar_sat_rte(128 + CHROMA_SPAN * (mean.x - luma_of(mean)) / 1.402f);
}
