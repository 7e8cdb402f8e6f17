typedef struct {
    uint key, value;
} Entry;

/* Looks keys up in a table with linear probing. Key 0 marks an empty entry. */
kernel void run(global uint *out, global const Entry *table, global const uint *keys, uint bits)
{
    uint key = keys[get_global_id(0)], slot = key * 2654435761u >> (32 - bits);
    while (table[slot].key != 0 && table[slot].key != key)
        slot = (slot + 1) & ((1u << bits) - 1);
    out[get_global_id(0)] = table[slot].value;
}
