/* The image functions: addressing and filtering, then every overload. */
#include "texel.h"

typedef union __attribute__((transparent_union)) ocl_sampler {
    constant void *bits;
} sampler;

enum { ADDRESS_MODE_MASK = 0xe };

/* A place in an image is always x, y and slice. These say which of them a sampler applies to. */
enum axes { AXES_X = 1, AXES_XY = 2, AXES_XYZ = 3 };

/* The two texels along one axis that a filter may read. Both indices are within the image. */
struct taps {
    int first, second;
    bool first_is_border, second_is_border;
    float second_weight;
};

HELPER uint sampler_bits(sampler sampler)
{
    return (uint)(size_t)sampler.bits;
}

/* Unlike `clamp`, this also takes NaN, so that no coordinate leads out of the image. */
HELPER float clamp_index(float index, float last)
{
    index = index < last ? index : last;
    return index > 0 ? index : 0;
}

HELPER int clamp_index(int index, int last)
{
    return __builtin_elementwise_max(__builtin_elementwise_min(index, last), 0);
}

HELPER struct taps find_taps(float coordinate, int extent, uint sampler)
{
    uint mode = sampler & ADDRESS_MODE_MASK;
    float size = extent;
    if (sampler & CLK_NORMALIZED_COORDS_TRUE) {
        if (mode == CLK_ADDRESS_REPEAT)
            coordinate -= __builtin_elementwise_floor(coordinate);
        else if (mode == CLK_ADDRESS_MIRRORED_REPEAT)
            coordinate = __builtin_elementwise_abs(coordinate - 2 * __builtin_elementwise_roundeven(0.5f * coordinate));
        coordinate *= size;
    }
    if (sampler & CLK_FILTER_LINEAR)
        coordinate -= 0.5f;

    float first = __builtin_elementwise_floor(coordinate), second = first + 1;
    float weight = sampler & CLK_FILTER_LINEAR ? coordinate - first : 0;
    if (mode == CLK_ADDRESS_REPEAT) {
        first = first < 0 ? size - 1 : (first < size ? first : 0);
        second = second < size ? second : 0;
    }
    float first_inside = clamp_index(first, size - 1), second_inside = clamp_index(second, size - 1);
    bool has_border = mode == CLK_ADDRESS_CLAMP;
    return (struct taps){(int)first_inside, (int)second_inside, has_border & (first != first_inside),
                         has_border & (second != second_inside), weight};
}

/* In this order the two clamps fold away for a literal 0, which is what images without layers pass. */
HELPER int find_layer(image_pointer image, float coordinate)
{
    return clamp_index((int)clamp_index(__builtin_elementwise_roundeven(coordinate), 0x1p30f), image->depth - 1);
}

struct footprint {
    struct taps x, y, z;
};

/* Where `axes` leaves out the slice, `at.z` picks a layer. */
HELPER struct footprint find_footprint(image_pointer image, uint sampler, float3 at, enum axes axes)
{
    struct footprint footprint = {.x = find_taps(at.x, image->width, sampler)};
    if (axes >= AXES_XY)
        footprint.y = find_taps(at.y, image->height, sampler);
    if (axes == AXES_XYZ)
        footprint.z = find_taps(at.z, image->depth, sampler);
    else
        footprint.z.first = find_layer(image, at.z);
    return footprint;
}

#define TAP_FIELD(axis, bit, first, second) (tap & (bit) ? footprint.axis.second : footprint.axis.first)
#define TAP_WEIGHT(axis, bit) (tap & (bit) ? footprint.axis.second_weight : 1 - footprint.axis.second_weight)

/* Bit n of `tap` picks the second texel along axis n. Zero bits decode to the border colour of every format. */
HELPER uint4 load_tap(image_pointer image, struct footprint footprint, uint tap)
{
    int3 at = (int3)(TAP_FIELD(x, 1, first, second), TAP_FIELD(y, 2, first, second), TAP_FIELD(z, 4, first, second));
    bool is_border = TAP_FIELD(x, 1, first_is_border, second_is_border) |
                     TAP_FIELD(y, 2, first_is_border, second_is_border) |
                     TAP_FIELD(z, 4, first_is_border, second_is_border);
    uint4 words = load_texel(image, at);
    return is_border ? (uint4)0 : words;
}

SHARED_HELPER float4 sample_real(image_pointer image, uint sampler, float3 at, enum axes axes)
{
    struct footprint footprint = find_footprint(image, sampler, at, axes);
    /* A decoder for every format is too large to repeat. Adding bits that are always 0 keeps the count from being a
     * constant unless the format is one. */
    uint count = (sampler & CLK_FILTER_LINEAR ? 1 << axes : 1) + (image->layout.traits >> TEXEL_ZEROS_SHIFT);
    float4 sum = -0.0f; /* adds nothing, not even to a zero's sign */
    UNROLLED_FOR (uint tap = 0; tap < count; tap++) {
        float weight = TAP_WEIGHT(x, 1) * TAP_WEIGHT(y, 2) * TAP_WEIGHT(z, 4);
        sum += weight * decode_real(image, load_tap(image, footprint, tap));
    }
    return finish_real(image, sum);
}

SHARED_HELPER uint4 sample_words(image_pointer image, uint sampler, float3 at, enum axes axes)
{
    return load_tap(image, find_footprint(image, sampler & ~CLK_FILTER_LINEAR, at, axes), 0);
}

/* Integer coordinates allow no normalising, wrapping or filter. Without clamping, neighbouring work-items keep
 * neighbouring addresses, so a place outside the image gives the border colour rather than the edge's. */
SHARED_HELPER uint4 sample_words(image_pointer image, uint sampler, int3 at, enum axes axes)
{
    bool to_edge = (sampler & ADDRESS_MODE_MASK) == CLK_ADDRESS_CLAMP_TO_EDGE;
    if (to_edge)
        at.xy = (int2)(clamp_index(at.x, image->width - 1), clamp_index(at.y, image->height - 1));
    if (to_edge || axes != AXES_XYZ)
        at.z = clamp_index(at.z, image->depth - 1);
    return to_edge || is_inside(image, at) ? load_texel(image, at) : (uint4)0;
}

SHARED_HELPER float4 sample_real(image_pointer image, uint sampler, int3 at, enum axes axes)
{
    return finish_real(image, decode_real(image, sample_words(image, sampler, at, axes)));
}

/* A write outside the image is dropped. */
SHARED_HELPER void write_channels(image_pointer image, int3 at, uint4 channels)
{
    if (is_inside(image, at))
        store_texel(image, at, pack_channels(image, channels));
}

/* The shapes: the name in Clang's types, the size of a coordinate, the sampled axes, and x, y and slice from `at`. */
#define COLOR_SHAPES(X) \
    X(image1d, , AXES_X, (at, 0, 0)); \
    X(image1d_buffer, , AXES_X, (at, 0, 0)); \
    X(image1d_array, 2, AXES_X, (at.x, 0, at.y)); \
    X(image2d, 2, AXES_XY, (at, 0)); \
    X(image2d_array, 4, AXES_XY, (at.xyz)); \
    X(image3d, 4, AXES_XYZ, (at.xyz))
#define DEPTH_SHAPES(X) \
    X(image2d_depth, 2, AXES_XY, (at, 0)); \
    X(image2d_array_depth, 4, AXES_XY, (at.xyz))

#define QUERIES(type) \
    IMAGE_TYPE(type); \
    QUERY(type, int, get_image_width, image.pointer->width); \
    QUERY(type, int, get_image_height, image.pointer->height); \
    QUERY(type, int, get_image_depth, image.pointer->depth); \
    QUERY(type, size_t, get_image_array_size, (uint)image.pointer->depth); \
    QUERY(type, int, get_image_channel_order, (int)image.pointer->channel_order); \
    QUERY(type, int, get_image_channel_data_type, (int)image.pointer->channel_type)
#define QUERY(type, result, name, value) \
    BUILTIN result name(type image) \
    { \
        return value; \
    }
#define DIMENSIONS_AXES_X(type)
#define DIMENSIONS_AXES_XY(type) QUERY(type, int2, get_image_dim, ((int2)(image.pointer->width, image.pointer->height)))
#define DIMENSIONS_AXES_XYZ(type) \
    QUERY(type, int4, get_image_dim, ((int4)(image.pointer->width, image.pointer->height, image.pointer->depth, 0)))
#define SHAPE_QUERIES(shape, n, axes, place) \
    QUERIES(shape##_ro); \
    QUERIES(shape##_wo); \
    QUERIES(shape##_rw); \
    DIMENSIONS_##axes(shape##_ro); \
    DIMENSIONS_##axes(shape##_wo); \
    DIMENSIONS_##axes(shape##_rw)

COLOR_SHAPES(SHAPE_QUERIES);
DEPTH_SHAPES(SHAPE_QUERIES);

#define AS_FLOAT(...) sample_real(image.pointer, __VA_ARGS__)
#define AS_DEPTH(...) AS_FLOAT(__VA_ARGS__).x
#define AS_HALF(...) __builtin_convertvector(AS_FLOAT(__VA_ARGS__), half4)
#define AS_SIGNED(...) decode_signed(image.pointer, sample_words(image.pointer, __VA_ARGS__))
#define AS_UNSIGNED(...) decode_unsigned(image.pointer, sample_words(image.pointer, __VA_ARGS__))

#define SAMPLED_READ(result, name, read, type, scalar, n, axes, place) \
    BUILTIN result name(type image, sampler sampler, scalar##n at) \
    { \
        return read(sampler_bits(sampler), (scalar##3)place, axes); \
    }
#define PLAIN_READ(result, name, read, type, n, axes, place) \
    BUILTIN result name(type image, int##n at) \
    { \
        return read(CLK_ADDRESS_NONE, (int3)place, axes); \
    }
#define WRITE(color_type, name, type, n, place, widen) \
    BUILTIN void name(type image, int##n at, color_type color) \
    { \
        write_channels(image.pointer, (int3)place, encode(image.pointer, widen color)); \
    }
#define ACCESSES(suffix, color_type, widen, read, shape, n, axes, place) \
    SAMPLED_READ(color_type, read_image##suffix, read, shape##_ro, int, n, axes, place); \
    SAMPLED_READ(color_type, read_image##suffix, read, shape##_ro, float, n, axes, place); \
    PLAIN_READ(color_type, read_image##suffix, read, shape##_ro, n, axes, place); \
    PLAIN_READ(color_type, read_image##suffix, read, shape##_rw, n, axes, place); \
    WRITE(color_type, write_image##suffix, shape##_wo, n, place, widen); \
    WRITE(color_type, write_image##suffix, shape##_rw, n, place, widen)
#define COLOR_ACCESSES(...) \
    ACCESSES(f, float4, , AS_FLOAT, __VA_ARGS__); \
    ACCESSES(h, half4, , AS_HALF, __VA_ARGS__); \
    ACCESSES(i, int4, , AS_SIGNED, __VA_ARGS__); \
    ACCESSES(ui, uint4, , AS_UNSIGNED, __VA_ARGS__)
#define DEPTH_ACCESSES(...) ACCESSES(f, float, (float4), AS_DEPTH, __VA_ARGS__)

COLOR_SHAPES(COLOR_ACCESSES);
DEPTH_SHAPES(DEPTH_ACCESSES);
