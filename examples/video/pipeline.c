/* A video pipeline of seven stages, which keeps what moves sharp and puts the scenery out of focus, at half the size.
 * docs/placement.md takes it through `weft profile`, `weft place` and the `auto` device. */
#include "host.h"
#include "y4m.h"

#include <math.h>
#include <stdlib.h>

EMBED(kernel_source, "pipeline.cl");

enum { RADIUS = 12, DIAMETER = 2 * RADIUS + 1, STAGE_COUNT = 7 };

struct pipeline {
    cl_mem input, output;
    struct stage {
        cl_kernel kernel;
        size_t size[2];
    } stages[STAGE_COUNT];
};

/* A hexagon, as six blades leave it. The weights add up to 1. */
static cl_mem make_aperture(void)
{
    float weights[DIAMETER * DIAMETER], total = 0;
    for (int i = 0; i < DIAMETER * DIAMETER; i++) {
        int across = abs(i % DIAMETER - RADIUS), down = abs(i / DIAMETER - RADIUS);
        float reach = fmaxf((float)down, 0.5f * (float)down + 0.866f * (float)across);
        total += weights[i] = fminf(fmaxf(0.866f * RADIUS + 1 - reach, 0), 1);
    }
    for (int i = 0; i < DIAMETER * DIAMETER; i++)
        weights[i] /= total;
    return new_buffer(CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, sizeof weights, weights);
}

static struct pipeline make_pipeline(const struct video *from, const struct video *to)
{
    char options[256];
    snprintf(options, sizeof options, "-DIN_WIDTH=%d -DIN_HEIGHT=%d -DWIDTH=%d -DHEIGHT=%d -DRADIUS=%d -DFULL_RANGE=%d",
             from->width, from->height, to->width, to->height, RADIUS, from->has_full_range);
    open_device(kernel_source, options);

    size_t in_width = from->width, in_height = from->height, width = to->width, height = to->height;
    size_t picture_bytes = width * height * sizeof(cl_float4);
    cl_mem input = new_buffer(CL_MEM_READ_ONLY, video_frame_bytes(from), NULL);
    cl_mem rgb = new_buffer(CL_MEM_READ_WRITE, in_width * in_height * sizeof(cl_uchar4), NULL);
    cl_mem sharp = new_buffer(CL_MEM_READ_WRITE, picture_bytes, NULL);
    cl_mem smooth = new_buffer(CL_MEM_READ_WRITE, picture_bytes, NULL);
    cl_mem model = new_zeroed_buffer(picture_bytes);
    cl_mem motion = new_buffer(CL_MEM_READ_WRITE, width * height * sizeof(cl_float), NULL);
    cl_mem scenery = new_zeroed_buffer((width + 2 * RADIUS) * (height + 2 * RADIUS) * sizeof(cl_float4));
    cl_mem aperture = make_aperture();
    cl_mem soft = new_buffer(CL_MEM_READ_WRITE, picture_bytes, NULL);
    cl_mem picture = new_buffer(CL_MEM_READ_WRITE, picture_bytes, NULL);
    cl_mem output = new_buffer(CL_MEM_WRITE_ONLY, video_frame_bytes(to), NULL);
    return (struct pipeline){
        input,
        output,
        {
            {new_kernel("to_rgb", (cl_mem[]){input, rgb, NULL}), {in_width, in_height}},
            {new_kernel("resize", (cl_mem[]){rgb, sharp, NULL}), {width, height}},
            {new_kernel("blur", (cl_mem[]){sharp, smooth, NULL}), {width, height}},
            {new_kernel("model_background", (cl_mem[]){smooth, model, motion, scenery, NULL}), {width, height}},
            {new_kernel("defocus", (cl_mem[]){scenery, aperture, soft, NULL}), {4 * width, height}},
            {new_kernel("compose", (cl_mem[]){sharp, soft, motion, picture, NULL}), {width, height}},
            {new_kernel("to_yuv", (cl_mem[]){picture, output, NULL}), {width / 2, height / 2}},
        },
    };
}

/* While the device works on one frame, the host writes the one before and reads the next. Returns their count. */
static long run_pipeline(const struct pipeline *pipeline, const struct video *from, const struct video *to)
{
    size_t in_bytes = video_frame_bytes(from), out_bytes = video_frame_bytes(to);
    void *frames[] = {allocate(in_bytes), allocate(in_bytes)}, *results[] = {allocate(out_bytes), allocate(out_bytes)};
    long count = 0;
    for (bool has_frame = video_read(from, frames[0]); has_frame; count++) {
        int now = count % 2, other = 1 - now;
        CHECK(clEnqueueWriteBuffer(queue, pipeline->input, CL_FALSE, 0, in_bytes, frames[now], 0, NULL, NULL));
        for (const struct stage *stage = pipeline->stages; stage < pipeline->stages + STAGE_COUNT; stage++)
            CHECK(clEnqueueNDRangeKernel(queue, stage->kernel, 2, NULL, stage->size, NULL, 0, NULL, NULL));
        CHECK(clEnqueueReadBuffer(queue, pipeline->output, CL_FALSE, 0, out_bytes, results[now], 0, NULL, NULL));
        CHECK(clFlush(queue));
        if (count)
            video_write(to, results[other]);
        has_frame = video_read(from, frames[other]);
        CHECK(clFinish(queue));
    }
    if (count)
        video_write(to, results[(count - 1) % 2]);
    for (int i = 0; i < 2; i++) {
        free(frames[i]);
        free(results[i]);
    }
    return count;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        fail("usage: video_pipeline INPUT.y4m OUTPUT.y4m, where - is a pipe");
    struct video from = video_open(argv[1]);
    struct video to = {.width = from.width / 4 * 2, .height = from.height / 4 * 2};
    struct pipeline pipeline = make_pipeline(&from, &to);
    /* Only now, so that an earlier film outlives a missing device. */
    to = video_create(argv[2], &from, to.width, to.height);
    double began = seconds();
    long count = run_pipeline(&pipeline, &from, &to);
    double spent = seconds() - began;
    video_close(&from);
    video_close(&to);
    fprintf(stderr, "%ld frames of %dx%d on %s in %.3f s: %.1f a second\n", count, from.width, from.height,
            device_name(), spent, (double)count / spent);
    close_device();
    return EXIT_SUCCESS;
}
