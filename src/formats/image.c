/* The table of image formats: each is a channel order with a channel type. */
#include "formats/image.h"

#include "util/arithmetic.h"

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#include <CL/cl.h>
#include <CL/cl_half.h>
#include <math.h>
#include <string.h>

/* Sets of channel types. */
enum {
    BYTE_UNORM = 1 << 0,
    BYTE_SNORM = 1 << 1,
    BYTE_INTEGER = 1 << 2,
    DEPTH_TYPE = 1 << 3,
    OTHER_REAL = 1 << 4,
    OTHER_INTEGER = 1 << 5,
    PACKED_THREE = 1 << 6,
    PACKED_FOUR = 1 << 7,
    BYTES = BYTE_UNORM | BYTE_SNORM | BYTE_INTEGER,
    REALS = BYTE_UNORM | BYTE_SNORM | DEPTH_TYPE | OTHER_REAL,
    UNPACKED = REALS | BYTE_INTEGER | OTHER_INTEGER,
};

static const struct channel_type {
    uint32_t value, set;
    enum texel_encoding encoding;
    uint8_t bits;                    /* of one channel, or of the whole texel if it is packed */
    uint8_t positions[4], widths[4]; /* only if it is packed */
} types[] = {
    {CL_UNORM_INT8, BYTE_UNORM, TEXEL_UNORM, .bits = 8},
    {CL_UNORM_INT16, DEPTH_TYPE, TEXEL_UNORM, .bits = 16},
    {CL_SNORM_INT8, BYTE_SNORM, TEXEL_SNORM, .bits = 8},
    {CL_SNORM_INT16, OTHER_REAL, TEXEL_SNORM, .bits = 16},
    {CL_SIGNED_INT8, BYTE_INTEGER, TEXEL_SIGNED, .bits = 8},
    {CL_SIGNED_INT16, OTHER_INTEGER, TEXEL_SIGNED, .bits = 16},
    {CL_SIGNED_INT32, OTHER_INTEGER, TEXEL_SIGNED, .bits = 32},
    {CL_UNSIGNED_INT8, BYTE_INTEGER, TEXEL_UNSIGNED, .bits = 8},
    {CL_UNSIGNED_INT16, OTHER_INTEGER, TEXEL_UNSIGNED, .bits = 16},
    {CL_UNSIGNED_INT32, OTHER_INTEGER, TEXEL_UNSIGNED, .bits = 32},
    {CL_HALF_FLOAT, OTHER_REAL, TEXEL_HALF, .bits = 16},
    {CL_FLOAT, DEPTH_TYPE, TEXEL_FLOAT, .bits = 32},
    {CL_UNORM_SHORT_565, PACKED_THREE, TEXEL_UNORM, 16, {11, 5, 0}, {5, 6, 5}},
    {CL_UNORM_SHORT_555, PACKED_THREE, TEXEL_UNORM, 16, {10, 5, 0}, {5, 5, 5}},
    {CL_UNORM_INT_101010, PACKED_THREE, TEXEL_UNORM, 32, {20, 10, 0}, {10, 10, 10}},
    {CL_UNORM_INT_101010_2, PACKED_FOUR, TEXEL_UNORM, 32, {22, 12, 2, 0}, {10, 10, 10, 2}},
};

static const struct channel_order {
    uint32_t value, types;
    uint8_t channel_count; /* 0 for an order that is valid but not supported */
    uint8_t sources[4];    /* which stored channel, counted from 1, gives red, green, blue and alpha */
    bool is_srgb;
} orders[] = {
    {CL_R, UNPACKED, 1, {1, 0, 0, 0}, false},
    {CL_A, UNPACKED, 1, {0, 0, 0, 1}, false},
    {CL_RG, UNPACKED, 2, {1, 2, 0, 0}, false},
    {CL_RA, UNPACKED, 2, {1, 0, 0, 2}, false},
    {CL_RGB, PACKED_THREE, 3, {1, 2, 3, 0}, false},
    {CL_RGBA, UNPACKED | PACKED_FOUR, 4, {1, 2, 3, 4}, false},
    {CL_BGRA, BYTES, 4, {3, 2, 1, 4}, false},
    {CL_ARGB, BYTES, 4, {2, 3, 4, 1}, false},
    {CL_ABGR, BYTES, 4, {4, 3, 2, 1}, false},
    {CL_INTENSITY, REALS, 1, {1, 1, 1, 1}, false},
    {CL_LUMINANCE, REALS, 1, {1, 1, 1, 0}, false},
    {CL_DEPTH, DEPTH_TYPE, 1, {1, 0, 0, 0}, false},
    {CL_sRGBA, BYTE_UNORM, 4, {1, 2, 3, 4}, true},
    {CL_sBGRA, BYTE_UNORM, 4, {3, 2, 1, 4}, true},
    {CL_Rx, .types = UNPACKED},
    {CL_RGx, .types = UNPACKED},
    {CL_RGBx, .types = PACKED_THREE},
    {CL_sRGB, .types = BYTE_UNORM},
    {CL_sRGBx, .types = BYTE_UNORM},
};

static bool find_format(struct image_format format, const struct channel_order **order,
                        const struct channel_type **type)
{
    *order = NULL;
    *type = NULL;
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i].value == format.channel_order)
            *order = &orders[i];
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (types[i].value == format.channel_type)
            *type = &types[i];
    return *order && *type && ((*order)->types & (*type)->set);
}

bool image_format_is_valid(struct image_format format)
{
    const struct channel_order *order;
    const struct channel_type *type;
    return find_format(format, &order, &type);
}

bool image_format_layout(struct image_format format, struct texel_layout *layout)
{
    const struct channel_order *order;
    const struct channel_type *type;
    if (!find_format(format, &order, &type) || !order->channel_count)
        return false;

    bool packed = type->widths[0];
    unsigned size = type->bits / 8U * (packed ? 1 : order->channel_count);
    unsigned encoding = order->is_srgb ? TEXEL_SRGB : type->encoding;
    *layout = (struct texel_layout){.traits = size | encoding << TEXEL_ENCODING_SHIFT};
    for (unsigned channel = 0; channel < 4; channel++) {
        if (!order->sources[channel])
            continue;
        unsigned source = order->sources[channel] - 1U;
        layout->positions |= (packed ? type->positions[source] : source * type->bits) << 8 * channel;
        layout->widths |= (unsigned)(packed ? type->widths[source] : type->bits) << 8 * channel;
    }
    return true;
}

bool image_format_next(size_t *position, struct image_format *format)
{
    while (*position < COUNT_OF(orders) * COUNT_OF(types)) {
        const struct channel_order *order = &orders[*position / COUNT_OF(types)];
        const struct channel_type *type = &types[*position % COUNT_OF(types)];
        ++*position;
        if (order->channel_count && (order->types & type->set)) {
            *format = (struct image_format){order->value, type->value};
            return true;
        }
    }
    return false;
}

/* Rounds to the nearest even number whatever the application's rounding mode. NaN gives 0. */
static uint32_t normalize(float value, float low, uint32_t high)
{
    if (isnan(value))
        return 0;
    return (uint32_t)(int32_t)roundevenf(fminf(fmaxf(value * (float)high, low), (float)high));
}

static float srgb_from_linear(float value)
{
    return value < 0.0031308F ? 12.92F * value : (float)(1.055 * pow(value, 1 / 2.4) - 0.055);
}

static uint32_t encode_channel(enum texel_encoding encoding, uint32_t bits, uint32_t mask, bool is_alpha)
{
    float real;
    memcpy(&real, &bits, sizeof real);
    switch (encoding) {
    case TEXEL_UNORM:
        return normalize(real, 0, mask);
    case TEXEL_SNORM:
        return normalize(real, -(float)((mask + 1) >> 1), mask / 2) & mask;
    case TEXEL_SRGB:
        return normalize(is_alpha ? real : srgb_from_linear(real), 0, mask);
    case TEXEL_HALF:
        return cl_half_from_float(real, CL_HALF_RTE);
    case TEXEL_UNSIGNED:
        return bits < mask ? bits : mask;
    case TEXEL_SIGNED: {
        int32_t value = (int32_t)bits, high = (int32_t)(mask / 2);
        if (value > high)
            return (uint32_t)high;
        return (uint32_t)(value < -high - 1 ? -high - 1 : value) & mask;
    }
    case TEXEL_FLOAT:
        break;
    }
    return bits;
}

void texel_encode(struct texel_layout layout, const void *color, uint8_t texel[IMAGE_MAX_TEXEL_BYTES])
{
    uint32_t words[4] = {0};
    for (unsigned channel = 0; channel < 4; channel++) {
        unsigned position = layout.positions >> 8 * channel & 0xff, width = layout.widths >> 8 * channel & 0xff;
        /* Luminance and intensity have one stored channel, which takes red. */
        bool repeats_red = channel && (layout.widths & 0xff) && position == (layout.positions & 0xff);
        if (!width || repeats_red)
            continue;
        uint32_t bits;
        memcpy(&bits, (const char *)color + channel * sizeof bits, sizeof bits);
        bits = encode_channel(texel_encoding(layout), bits, UINT32_MAX >> (32 - width), channel == 3);
        words[position / 32] |= bits << position % 32;
    }
    memcpy(texel, words, sizeof words);
}

uint64_t sampler_bits(bool normalized, uint32_t addressing_mode, uint32_t filter_mode)
{
    /* OpenCL C lists the modes in the same order as the API. */
    return normalized | (addressing_mode - CL_ADDRESS_NONE) << SAMPLER_ADDRESS_SHIFT |
           (filter_mode == CL_FILTER_LINEAR ? SAMPLER_LINEAR : SAMPLER_NEAREST);
}
