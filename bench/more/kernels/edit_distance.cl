#define LONGEST 32

/* The Levenshtein distance from a query to each word, with one row of the table in private memory. */
kernel void run(global int *out, global const uchar *words, global const int *lengths, constant uchar *query, int size)
{
    int id = get_global_id(0), row[LONGEST + 1];
    for (int j = 0; j <= size; j++)
        row[j] = j;
    for (int i = 0; i < lengths[id]; i++) {
        uchar letter = words[id * LONGEST + i];
        int diagonal = row[0];
        row[0] = i + 1;
        for (int j = 1; j <= size; j++) {
            int best = min(min(row[j], row[j - 1]) + 1, diagonal + (letter != query[j - 1]));
            diagonal = row[j];
            row[j] = best;
        }
    }
    out[id] = row[size];
}
