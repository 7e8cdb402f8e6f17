/* See y4m.h. */
#include "y4m.h"

#include "host.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { SMALLEST_SIDE = 4, LARGEST_SIDE = 8192, LINE_BYTES = 1024 };

static int read_side(const struct video *video, const char *text)
{
    char *end = NULL;
    long side = strtol(text, &end, 10);
    if (*end || side < SMALLEST_SIDE || side > LARGEST_SIDE)
        fail("%s: the width and the height must be from %d to %d", video->path, SMALLEST_SIDE, LARGEST_SIDE);
    return (int)side;
}

static void read_parameter(struct video *video, const char *word)
{
    if (word[0] == 'W')
        video->width = read_side(video, word + 1);
    else if (word[0] == 'H')
        video->height = read_side(video, word + 1);
    else if (word[0] == 'F')
        snprintf(video->rate, sizeof video->rate, "%s", word + 1);
    else if (strcmp(word, "XCOLORRANGE=FULL") == 0)
        video->has_full_range = true;
    else if (word[0] == 'C' &&
             (strncmp(word, "C420", 4) != 0 || strncmp(word, "C420p1", 6) == 0 || strcmp(word, "C420p9") == 0))
        fail("%s is not 8-bit 4:2:0; give ffmpeg -pix_fmt yuv420p", video->path);
}

struct video video_open(const char *path)
{
    bool is_standard = strcmp(path, "-") == 0;
    struct video video = {is_standard ? stdin : fopen(path, "rb"), is_standard ? "the input" : path, .rate = "25:1"};
    if (!video.file)
        fail("cannot read %s: %m", path);
    char line[LINE_BYTES];
    if (fgets(line, sizeof line, video.file) && strncmp(line, "YUV4MPEG2 ", 10) == 0 && strchr(line, '\n'))
        for (const char *word = strtok(line + 10, " \n"); word; word = strtok(NULL, " \n"))
            read_parameter(&video, word);
    if (!video.width || !video.height)
        fail("%s is not YUV4MPEG2 video; give ffmpeg -f yuv4mpegpipe", video.path);
    return video;
}

struct video video_create(const char *path, const struct video *like, int width, int height)
{
    bool is_standard = strcmp(path, "-") == 0;
    struct stat source, target;
    if (!is_standard && fstat(fileno(like->file), &source) == 0 && stat(path, &target) == 0 &&
        source.st_dev == target.st_dev && source.st_ino == target.st_ino)
        fail("%s is also the input", path);
    struct video video = *like;
    video.file = is_standard ? stdout : fopen(path, "wb");
    video.path = is_standard ? "the output" : path;
    video.width = width;
    video.height = height;
    if (!video.file)
        fail("cannot write %s: %m", path);
    fprintf(video.file, "YUV4MPEG2 W%d H%d F%s Ip C420jpeg XCOLORRANGE=%s\n", width, height, video.rate,
            video.has_full_range ? "FULL" : "LIMITED");
    return video;
}

size_t video_frame_bytes(const struct video *video)
{
    size_t width = (size_t)video->width, height = (size_t)video->height;
    return width * height + 2 * ((width + 1) / 2) * ((height + 1) / 2);
}

bool video_read(const struct video *video, void *frame)
{
    char line[LINE_BYTES];
    bool has_line = fgets(line, sizeof line, video->file);
    if (!has_line && !ferror(video->file))
        return false;
    if (!has_line || strncmp(line, "FRAME", 5) != 0 || fread(frame, video_frame_bytes(video), 1, video->file) != 1)
        fail("%s has a damaged or incomplete frame", video->path);
    return true;
}

void video_write(const struct video *video, const void *frame)
{
    if (fputs("FRAME\n", video->file) < 0 || fwrite(frame, video_frame_bytes(video), 1, video->file) != 1)
        fail("cannot write %s: %m", video->path);
}

void video_close(const struct video *video)
{
    if (fclose(video->file) != 0)
        fail("cannot write %s: %m", video->path);
}
