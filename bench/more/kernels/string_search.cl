/* Counts the matches of each of several patterns, with one work-item per place in the text. */
kernel void run(global uint *matches, global const uchar *text, constant uchar *patterns, int count, int length,
                int size)
{
    int at = get_global_id(0);
    if (at + length > size)
        return;
    for (int p = 0; p < count; p++) {
        int same = 0;
        while (same < length && text[at + same] == patterns[p * length + same])
            same++;
        if (same == length)
            atomic_inc(&matches[p]);
    }
}
