/* An image as kernels see it. This header is both C and OpenCL C, so its types are the plain ones. */
#pragma once

/* What the bits of a channel mean. */
enum texel_encoding { TEXEL_UNORM, TEXEL_SNORM, TEXEL_SRGB, TEXEL_HALF, TEXEL_FLOAT, TEXEL_UNSIGNED, TEXEL_SIGNED };

/* The fields of `texel_layout.traits`. */
enum {
    TEXEL_SIZE_MASK = 0xff, /* in bytes: 1, 2, 4, 8 or 16 */
    TEXEL_ENCODING_SHIFT = 8,
    TEXEL_ENCODING_MASK = 0xff,
    TEXEL_ZEROS_SHIFT = 24,
};

/* Where a texel, read as one little-endian number, keeps red, green, blue and alpha: a byte each, red lowest. */
struct texel_layout {
    unsigned traits;
    unsigned positions; /* of the lowest bit; no channel straddles two 32-bit words */
    unsigned widths;    /* in bits; 0 where the format lacks the channel */
};

/* An image argument, inline in the argument block. Kernels branch on `layout` alone, so its IMAGE_LAYOUT_WORDS
 * 32-bit words are the ones for a hot version to know. */
struct kernel_image {
    unsigned long address;                /* of the first texel */
    unsigned long row_pitch, slice_pitch; /* the layers of either kind of array are slices */
    struct texel_layout layout;
    int width, height, depth;             /* 1 where unused; the depth of an array is its number of layers */
    unsigned channel_order, channel_type; /* as in `cl_image_format` */
};

enum { IMAGE_LAYOUT_WORDS = sizeof(struct texel_layout) / sizeof(unsigned) };
