/* The first word of the SHA-1 digest of each work-item's number, taken as four big-endian bytes. */
kernel void run(global uint *out)
{
    uint w[16] = {get_global_id(0), 0x80000000};
    w[15] = 32;
    uint a = 0x67452301, b = 0xEFCDAB89, c = 0x98BADCFE, d = 0x10325476, e = 0xC3D2E1F0;
#pragma unroll
    for (int i = 0; i < 80; i++) {
        if (i >= 16)
            w[i & 15] = rotate(w[(i - 3) & 15] ^ w[(i - 8) & 15] ^ w[(i - 14) & 15] ^ w[i & 15], 1u);
        uint mixed;
        if (i < 20)
            mixed = bitselect(d, c, b) + 0x5A827999;
        else if (i < 40)
            mixed = (b ^ c ^ d) + 0x6ED9EBA1;
        else if (i < 60)
            mixed = bitselect(b, c, b ^ d) + 0x8F1BBCDC;
        else
            mixed = (b ^ c ^ d) + 0xCA62C1D6;
        uint next = rotate(a, 5u) + mixed + e + w[i & 15];
        e = d;
        d = c;
        c = rotate(b, 30u);
        b = a;
        a = next;
    }
    out[get_global_id(0)] = a + 0x67452301;
}
