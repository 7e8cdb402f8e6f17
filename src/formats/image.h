/* The image formats that Weft supports, and the sampler's bits. Orders, types and modes have OpenCL's values. */
#pragma once

#include "formats/kernel_image.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    IMAGE_MAX_SIZE = 1 << 15, /* the width of a 1D image and either side of a 2D one */
    IMAGE_MAX_3D_SIZE = 2048,
    IMAGE_MAX_ARRAY_SIZE = 2048,
    IMAGE_MAX_BUFFER_SIZE = 1 << 27, /* in texels */
    IMAGE_MAX_TEXEL_BYTES = 16,
};

struct image_format {
    uint32_t channel_order, channel_type;
};

/* Whether the specification allows this pair at all. */
bool image_format_is_valid(struct image_format format);
/* Returns false if the format is not supported. */
bool image_format_layout(struct image_format format, struct texel_layout *layout);
/* Steps through the supported formats. `position` starts at 0. */
bool image_format_next(size_t *position, struct image_format *format);

static inline size_t texel_size(struct texel_layout layout)
{
    return layout.traits & TEXEL_SIZE_MASK;
}

static inline enum texel_encoding texel_encoding(struct texel_layout layout)
{
    return (enum texel_encoding)(layout.traits >> TEXEL_ENCODING_SHIFT & TEXEL_ENCODING_MASK);
}

/* Converts a colour as `write_image` does. `color` has four floats, or four integers for an integer encoding. */
void texel_encode(struct texel_layout layout, const void *color, uint8_t texel[IMAGE_MAX_TEXEL_BYTES]);

/* The value of a sampler argument has the CLK_ bits of OpenCL C. */
enum {
    SAMPLER_NORMALIZED = 1,
    SAMPLER_ADDRESS_SHIFT = 1,
    SAMPLER_ADDRESS_MASK = 7,
    SAMPLER_NEAREST = 0x10,
    SAMPLER_LINEAR = 0x20,
};

uint64_t sampler_bits(bool normalized, uint32_t addressing_mode, uint32_t filter_mode);
