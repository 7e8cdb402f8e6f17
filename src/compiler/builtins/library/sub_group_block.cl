/* The block reads and writes of cl_intel_subgroups: each lane takes one column of a block of 32-bit words. */
#include "texel.h"

IMAGE_TYPE(image2d_ro);
IMAGE_TYPE(image2d_wo);
IMAGE_TYPE(image2d_rw);

/* Image blocks start at any byte. */
typedef uint __attribute__((aligned(1))) loose_word;

HELPER uint read_word(const global uint *block, uint row)
{
    return block[(size_t)row * __weft_sub_group_size() + __weft_sub_group_lane()];
}

HELPER void write_word(global uint *block, uint row, uint value)
{
    block[(size_t)row * __weft_sub_group_size() + __weft_sub_group_lane()] = value;
}

HELPER long last_word_offset(image_pointer image)
{
    return (long)image->width * texel_size(image) - (long)sizeof(uint);
}

HELPER long own_word_offset(int2 corner)
{
    return corner.x + (long)(sizeof(uint) * __weft_sub_group_lane());
}

/* Clamps to the edge. */
HELPER uint read_word(image_pointer image, int2 corner, uint row)
{
    if (last_word_offset(image) < 0)
        return 0;
    long x = __builtin_elementwise_max(__builtin_elementwise_min(own_word_offset(corner), last_word_offset(image)), 0L);
    long y = __builtin_elementwise_max(__builtin_elementwise_min((long)corner.y + row, image->height - 1L), 0L);
    return *(const global loose_word *)texel_address(image, (int3)((int)x, (int)y, 0), 1);
}

HELPER void write_word(image_pointer image, int2 corner, uint row, uint value)
{
    long x = own_word_offset(corner), y = (long)corner.y + row;
    if (x >= 0 && x <= last_word_offset(image) && y >= 0 && y < image->height)
        *(global loose_word *)texel_address(image, (int3)((int)x, (int)y, 0), 1) = value;
}

#define BLOCK_READ(n, parameters, arguments) \
    BUILTIN uint##n intel_sub_group_block_read##n(UNWRAP parameters) \
    { \
        uint##n column; \
        UNROLLED_FOR (uint row = 0; row < vec_step(column); row++) \
            ((private uint *)&column)[row] = read_word(UNWRAP arguments, row); \
        return column; \
    }
#define BLOCK_WRITE(n, parameters, arguments) \
    BUILTIN void intel_sub_group_block_write##n(UNWRAP parameters, uint##n column) \
    { \
        UNROLLED_FOR (uint row = 0; row < vec_step(column); row++) \
            write_word(UNWRAP arguments, row, ((private uint *)&column)[row]); \
    }
#define BLOCKS(n) \
    BLOCK_READ(n, (const global uint *block), (block)); \
    BLOCK_READ(n, (image2d_ro image, int2 corner), (image.pointer, corner)); \
    BLOCK_READ(n, (image2d_rw image, int2 corner), (image.pointer, corner)); \
    BLOCK_WRITE(n, (global uint * block), (block)); \
    BLOCK_WRITE(n, (image2d_wo image, int2 corner), (image.pointer, corner)); \
    BLOCK_WRITE(n, (image2d_rw image, int2 corner), (image.pointer, corner))

BLOCKS();
BLOCKS(2);
BLOCKS(4);
BLOCKS(8);
