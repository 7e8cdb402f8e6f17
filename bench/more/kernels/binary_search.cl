/* The first place in a sorted table that is not below each key. */
kernel void run(global int *out, global const uint *table, global const uint *keys, int count)
{
    uint key = keys[get_global_id(0)];
    int low = 0, high = count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (table[middle] < key)
            low = middle + 1;
        else
            high = middle;
    }
    out[get_global_id(0)] = low;
}
