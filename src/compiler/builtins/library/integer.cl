/* Integer functions, with those of cl_khr_extended_bit_ops and cl_khr_integer_dot_product. */
#include "one_line.h"

HELPER ulong high_product(ulong x, ulong y)
{
    return (uint128)x * y >> 64;
}

HELPER long high_product(long x, long y)
{
    return (int128)x * y >> 64;
}

BUILTIN ulong mad_sat(ulong x, ulong y, ulong z)
{
    return high_product(x, y) ? ULONG_MAX : __builtin_elementwise_add_sat(x * y, z);
}

BUILTIN long mad_sat(long x, long y, long z)
{
    ulong low = (ulong)x * y + z;
    long high = high_product(x, y) + (z >> 63) + (low < (ulong)z);
    return high == (long)low >> 63 ? (long)low : high < 0 ? LONG_MIN : LONG_MAX;
}

/* Types that have one of twice their size. */
#define NARROW_FUNCTIONS(type, unsigned_type, wide, bits, least, most) \
    HELPER type high_product(type x, type y) \
    { \
        return (wide)x * y >> (bits); \
    } \
    BUILTIN type mad_sat(type x, type y, type z) \
    { \
        wide sum = (wide)x * y + z; \
        return __builtin_elementwise_min(__builtin_elementwise_max(sum, (wide)(least)), (wide)(most)); \
    } \
    BUILTIN wide upsample(type high, unsigned_type low) \
    { \
        return (ulong)high << (bits) | low; \
    }

NARROW_FUNCTIONS(char, uchar, short, 8, CHAR_MIN, CHAR_MAX)
NARROW_FUNCTIONS(uchar, uchar, ushort, 8, 0, UCHAR_MAX)
NARROW_FUNCTIONS(short, ushort, int, 16, SHRT_MIN, SHRT_MAX)
NARROW_FUNCTIONS(ushort, ushort, uint, 16, 0, USHRT_MAX)
NARROW_FUNCTIONS(int, uint, long, 32, INT_MIN, INT_MAX)
NARROW_FUNCTIONS(uint, uint, ulong, 32, 0, UINT_MAX)

/* Shifts in OpenCL C take their count modulo the size, so no offset or count makes one undefined. */
#define FUNCTIONS(type, signed_type, unsigned_type, bits) \
    ONE_LINE(unsigned_type, abs, (type x), x > 0 ? (unsigned_type)x : -(unsigned_type)x) \
    ONE_LINE(type, min, (type x, type y), x < y ? x : y) \
    ONE_LINE(type, max, (type x, type y), x > y ? x : y) \
    ONE_LINE(type, clamp, (type x, type least, type most), min(max(x, least), most)) \
    ONE_LINE(unsigned_type, abs_diff, (type x, type y), (unsigned_type)max(x, y) - (unsigned_type)min(x, y)) \
    ONE_LINE(type, add_sat, (type x, type y), __builtin_elementwise_add_sat(x, y)) \
    ONE_LINE(type, sub_sat, (type x, type y), __builtin_elementwise_sub_sat(x, y)) \
    ONE_LINE(type, hadd, (type x, type y), (x & y) + ((x ^ y) >> 1)) \
    ONE_LINE(type, rhadd, (type x, type y), (x | y) - ((x ^ y) >> 1)) \
    ONE_LINE(type, mul_hi, (type x, type y), high_product(x, y)) \
    ONE_LINE(type, mad_hi, (type x, type y, type z), (unsigned_type)high_product(x, y) + (unsigned_type)z) \
    ONE_LINE(type, clz, (type x), __builtin_clzg((unsigned_type)x, bits)) \
    ONE_LINE(type, ctz, (type x), __builtin_ctzg((unsigned_type)x, bits)) \
    ONE_LINE(type, popcount, (type x), __builtin_popcountg((unsigned_type)x)) \
    ONE_LINE(type, rotate, (type x, type count), __builtin_rotateleft##bits(x, count)) \
    ONE_LINE(type, bit_reverse, (type x), __builtin_bitreverse##bits(x)) \
    HELPER unsigned_type low_bits_of(type like, uint count) \
    { \
        (void)like; \
        return count < (bits) ? ((unsigned_type)1 << count) - 1 : (unsigned_type) - 1; \
    } \
    ONE_LINE(type, bitfield_insert, (type base, type field, uint offset, uint count), \
             base ^ ((base ^ (unsigned_type)field << offset) & low_bits_of(base, count) << offset)) \
    ONE_LINE(unsigned_type, bitfield_extract_unsigned, (type base, uint offset, uint count), \
             (unsigned_type)base >> offset & low_bits_of(base, count)) \
    ONE_LINE(signed_type, bitfield_extract_signed, (type base, uint offset, uint count), \
             count ? (signed_type)((unsigned_type)base << ((bits) - offset - count)) >> ((bits) - count) : 0)

FUNCTIONS(char, char, uchar, 8)
FUNCTIONS(uchar, char, uchar, 8)
FUNCTIONS(short, short, ushort, 16)
FUNCTIONS(ushort, short, ushort, 16)
FUNCTIONS(int, int, uint, 32)
FUNCTIONS(uint, int, uint, 32)
FUNCTIONS(long, long, ulong, 64)
FUNCTIONS(ulong, long, ulong, 64)

/* What these give for operands of more than 24 bits is for the implementation to define. */
ONE_LINE(int, mul24, (int x, int y), (uint)x *(uint)y)
ONE_LINE(uint, mul24, (uint x, uint y), (x * y))
ONE_LINE(int, mad24, (int x, int y, int z), (uint)x *(uint)y + (uint)z)
ONE_LINE(uint, mad24, (uint x, uint y, uint z), (x * y) + z)

#define DOT_PRODUCTS(result, left, right, letters) \
    ONE_LINE(result, dot, (left a, right b), a.x *b.x + a.y * b.y + a.z * b.z + a.w * b.w) \
    ONE_LINE(result, dot_acc_sat, (left a, right b, result sum), add_sat(dot(a, b), sum)) \
    ONE_LINE(result, dot_4x8packed_##letters##_##result, (uint a, uint b), dot(as_##left(a), as_##right(b))) \
    ONE_LINE(result, dot_acc_sat_4x8packed_##letters##_##result, (uint a, uint b, result sum), \
             dot_acc_sat(as_##left(a), as_##right(b), sum))

DOT_PRODUCTS(uint, uchar4, uchar4, uu)
DOT_PRODUCTS(int, char4, char4, ss)
DOT_PRODUCTS(int, uchar4, char4, us)
DOT_PRODUCTS(int, char4, uchar4, su)
