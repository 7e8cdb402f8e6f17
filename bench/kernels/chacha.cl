void quarter(uint *s, int a, int b, int c, int d)
{
    s[a] += s[b];
    s[d] = rotate(s[d] ^ s[a], 16u);
    s[c] += s[d];
    s[b] = rotate(s[b] ^ s[c], 12u);
    s[a] += s[b];
    s[d] = rotate(s[d] ^ s[a], 8u);
    s[c] += s[d];
    s[b] = rotate(s[b] ^ s[c], 7u);
}

kernel void run(global uint *out, constant uint *key)
{
    uint s[16], folded = 0;
    for (int i = 0; i < 16; i++)
        s[i] = key[i];
    s[12] = get_global_id(0);
    for (int round = 0; round < 10; round++) {
        quarter(s, 0, 4, 8, 12);
        quarter(s, 1, 5, 9, 13);
        quarter(s, 2, 6, 10, 14);
        quarter(s, 3, 7, 11, 15);
        quarter(s, 0, 5, 10, 15);
        quarter(s, 1, 6, 11, 12);
        quarter(s, 2, 7, 8, 13);
        quarter(s, 3, 4, 9, 14);
    }
    for (int i = 0; i < 16; i++)
        folded ^= s[i];
    out[get_global_id(0)] = folded;
}
