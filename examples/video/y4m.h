/* YUV4MPEG2 video with 8 bits and 4:2:0 sampling, as ffmpeg writes it with `-pix_fmt yuv420p -f yuv4mpegpipe`. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* A frame is its plane of luma, then two of chroma with half the width and height, rounded up. */
struct video {
    FILE *file;
    const char *path;
    int width, height;
    char rate[32]; /* frames a second, such as "30:1" */
    bool has_full_range;
};

/* All of these exit on failure. The path "-" is the standard stream. */
struct video video_open(const char *path);
struct video video_create(const char *path, const struct video *like, int width, int height);
/* False at the end. */
bool video_read(const struct video *video, void *frame);
void video_write(const struct video *video, const void *frame);
void video_close(const struct video *video);

size_t video_frame_bytes(const struct video *video);
