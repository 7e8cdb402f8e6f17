/* Reads and writes single texels of any format. Every branch here tests the image's layout, which is the same for all
 * work-items, and a constant in a kernel version that was made for one format. */
#pragma once

#include "formats/kernel_image.h"
#include "library.h"

typedef const global struct kernel_image *image_pointer;

/* A transparent union is passed as its member, but has its own name in a mangled symbol: the name of Clang's type. */
#define IMAGE_TYPE(name) \
    typedef union __attribute__((transparent_union)) ocl_##name { \
        image_pointer pointer; \
    } name

float __weft_linear_from_srgb(uint code);
uint __weft_srgb_from_linear(float value);

HELPER uint texel_size(image_pointer image)
{
    return image->layout.traits & TEXEL_SIZE_MASK;
}

HELPER uint texel_encoding(image_pointer image)
{
    return image->layout.traits >> TEXEL_ENCODING_SHIFT & TEXEL_ENCODING_MASK;
}

HELPER uint4 split_bytes(uint word)
{
    return (uint4)(word, word >> 8, word >> 16, word >> 24) & 0xff;
}

HELPER uint4 channel_positions(image_pointer image)
{
    return split_bytes(image->layout.positions);
}

HELPER uint4 channel_widths(image_pointer image)
{
    return split_bytes(image->layout.widths);
}

/* All ones for a missing channel. */
HELPER uint4 channel_masks(image_pointer image)
{
    return (uint4)UINT_MAX >> (32 - channel_widths(image));
}

HELPER bool is_inside(image_pointer image, int3 at)
{
    return ((uint)at.x < (uint)image->width) & ((uint)at.y < (uint)image->height) & ((uint)at.z < (uint)image->depth);
}

/* The address is loaded as a pointer, by which the vectoriser knows an image's memory and narrows its offsets. */
HELPER global uchar *texel_address(image_pointer image, int3 at, uint size)
{
    global uchar *first = *(global uchar *const global *)&image->address;
    return first + at.z * (long)image->slice_pitch + at.y * (long)image->row_pitch + at.x * (long)size;
}

typedef uint2 __attribute__((aligned(4))) word_pair;
typedef uint4 __attribute__((aligned(4))) word_quad;

/* Each size has its own address, so that a row of work-items moves one run even if the format is not known. */
#define TEXEL(type) (*(global type *)texel_address(image, at, sizeof(type)))

/* The texel's bits, with zeros after them. */
HELPER uint4 load_texel(image_pointer image, int3 at)
{
    uint size = texel_size(image);
    if (size == 16)
        return TEXEL(word_quad);
    if (size == 8)
        return (uint4)(TEXEL(word_pair), 0, 0);
    return (uint4)(size == 4 ? TEXEL(uint) : size == 2 ? TEXEL(ushort) : TEXEL(uchar), 0, 0, 0);
}

HELPER void store_texel(image_pointer image, int3 at, uint4 words)
{
    uint size = texel_size(image);
    if (size == 16)
        TEXEL(word_quad) = words;
    else if (size == 8)
        TEXEL(word_pair) = words.xy;
    else if (size == 4)
        TEXEL(uint) = words.x;
    else if (size == 2)
        TEXEL(ushort) = (ushort)words.x;
    else
        TEXEL(uchar) = (uchar)words.x;
}

/* Moves each channel to the low end of its own word; other channels may remain above it. */
HELPER uint4 spread_channels(image_pointer image, uint4 words)
{
    if (texel_size(image) == 16)
        return words;
    uint4 positions = channel_positions(image);
    return (positions < 32 ? words.xxxx : words.yyyy) >> positions;
}

HELPER int4 extend_sign(image_pointer image, uint4 channels)
{
    int4 unused = as_int4(32 - channel_widths(image));
    return as_int4(channels) << unused >> unused;
}

/* The inverse of `spread_channels`. Luminance and intensity have one stored channel, which takes red. */
HELPER uint4 pack_channels(image_pointer image, uint4 channels)
{
    if (texel_size(image) == 16)
        return channels;
    uint4 positions = channel_positions(image), widths = channel_widths(image);
    int4 repeats_red = (positions == positions.x) & (widths.xxxx != 0) & (int4)(0, -1, -1, -1);
    uint4 placed = (channels & ((widths == 0) | repeats_red ? (uint4)0 : channel_masks(image))) << positions;
    uint4 low = positions < 32 ? placed : (uint4)0, high = positions < 32 ? (uint4)0 : placed;
    return (uint4)(low.x | low.y | low.z | low.w, high.x | high.y | high.z | high.w, 0, 0);
}

HELPER float4 to_float(int4 values)
{
    return __builtin_convertvector(values, float4);
}

/* The channel's value that stands for 1.0. */
HELPER float4 channel_units(image_pointer image)
{
    uint encoding = texel_encoding(image);
    float4 units = to_float(as_int4(channel_masks(image) >> (uint)(encoding == TEXEL_SNORM)));
    if (encoding == TEXEL_SRGB)
        return (float4)(1, 1, 1, units.w);
    return encoding == TEXEL_UNORM || encoding == TEXEL_SNORM ? units : (float4)1;
}

/* In `channel_units`, so that a filter scales its sum just once. */
HELPER float4 decode_real(image_pointer image, uint4 words)
{
    uint encoding = texel_encoding(image);
    uint4 channels = spread_channels(image, words);
    if (encoding == TEXEL_FLOAT)
        return as_float4(channels);
    if (encoding == TEXEL_HALF)
        return __builtin_convertvector(as_half4(__builtin_convertvector(channels, ushort4)), float4);
    if (encoding == TEXEL_SNORM)
        return to_float(__builtin_elementwise_max(extend_sign(image, channels), -as_int4(channel_masks(image) >> 1)));
    channels &= channel_masks(image);
    float4 color = to_float(as_int4(channels));
    if (encoding == TEXEL_SRGB)
        color.xyz = (float3)(__weft_linear_from_srgb(channels.x), __weft_linear_from_srgb(channels.y),
                             __weft_linear_from_srgb(channels.z));
    return color;
}

/* Scales what `decode_real` gave, and fills in the channels that the format lacks. */
HELPER float4 finish_real(image_pointer image, float4 color)
{
    return channel_widths(image) == 0 ? (float4)(0, 0, 0, 1) : color * (1 / channel_units(image));
}

HELPER uint4 decode_unsigned(image_pointer image, uint4 words)
{
    return channel_widths(image) == 0 ? (uint4)(0, 0, 0, 1) : spread_channels(image, words) & channel_masks(image);
}

/* SPIR-V's integers have no sign, so its reads and writes of unsigned images arrive as the signed ones. */
HELPER int4 decode_signed(image_pointer image, uint4 words)
{
    if (texel_encoding(image) == TEXEL_UNSIGNED)
        return as_int4(decode_unsigned(image, words));
    return channel_widths(image) == 0 ? (int4)(0, 0, 0, 1) : extend_sign(image, spread_channels(image, words));
}

SHARED_HELPER uint4 encode(image_pointer image, float4 color)
{
    uint encoding = texel_encoding(image);
    if (encoding == TEXEL_FLOAT)
        return as_uint4(color);
    if (encoding == TEXEL_HALF)
        return __builtin_convertvector(as_ushort4(__builtin_convertvector(color, half4)), uint4);

    /* NaN gives 0. */
    float4 high = channel_units(image), scaled = color * high;
    if (encoding == TEXEL_SNORM)
        scaled = scaled > -high - 1 ? scaled : (scaled < 0 ? -high - 1 : (float4)0);
    else
        scaled = scaled > 0 ? scaled : (float4)0;
    scaled = scaled < high ? scaled : high;
    /* The sum has the rounded value in the low bits of its mantissa. */
    uint4 channels = as_uint4(scaled + 0x1.8p23f);
    if (encoding == TEXEL_SRGB)
        channels.xyz = (uint3)(__weft_srgb_from_linear(scaled.x), __weft_srgb_from_linear(scaled.y),
                               __weft_srgb_from_linear(scaled.z));
    return channels;
}

HELPER uint4 encode(image_pointer image, half4 color)
{
    return encode(image, __builtin_convertvector(color, float4));
}

HELPER uint4 encode(image_pointer image, uint4 color)
{
    return __builtin_elementwise_min(color, channel_masks(image));
}

HELPER uint4 encode(image_pointer image, int4 color)
{
    if (texel_encoding(image) == TEXEL_UNSIGNED)
        return encode(image, as_uint4(color));
    int4 high = as_int4(channel_masks(image) >> 1);
    return as_uint4(__builtin_elementwise_max(__builtin_elementwise_min(color, high), ~high));
}
