/* What all fuzzers share: taking their input apart, making their seeds, and a folder for the files that they read. */
#pragma once

#include "util/arithmetic.h"
#include "util/file.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static struct reader input;
static struct bytes copies; /* pointers, which last until the next input */

static inline void require(bool condition)
{
    if (!condition)
        abort();
}

static inline void begin_input(const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < copies.size / sizeof(char *); i++)
        free(((char **)copies.data)[i]);
    copies.size = 0;
    input = (struct reader){.rest = {(const char *)data, size}};
}

static inline bool has_input(void)
{
    return input.rest.size && !input.failed;
}

static inline uint8_t next_byte(void)
{
    const uint8_t *byte = read_bytes(&input, 1);
    return byte ? *byte : 0;
}

static inline struct span next_span(size_t size)
{
    size = min_u64(size, input.rest.size);
    const char *data = read_bytes(&input, size);
    return data ? (struct span){data, size} : string_span("");
}

/* A byte gives their number. */
static inline struct span next_bytes(void)
{
    return next_span(next_byte());
}

/* Up to a NUL or the end, in memory of just that size, so that ASan sees a step past it. */
static inline char *next_text(void)
{
    struct span text = next_span(strnlen(input.rest.data, input.rest.size));
    next_span(1);
    char *copy = strndup(text.data, text.size);
    bytes_append(&copies, (void *)&copy, sizeof copy);
    return copy;
}

static inline void write_file(const char *folder, const char *name, struct span contents)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    require(file >= 0 && file_write(file, contents));
    close(file);
}

/* Seeds go to the folder FUZZ_SEEDS, if that is set. `choice` is their first byte, or NO_CHOICE. */
enum { NO_CHOICE = -1 };

static inline void save_seed(int choice, struct span contents)
{
    static unsigned count;
    char name[32];
    (void)snprintf(name, sizeof name, "seed-%u", count++);
    struct bytes seed = {0};
    bytes_append(&seed, &(uint8_t){(uint8_t)choice}, choice != NO_CHOICE);
    bytes_append(&seed, contents.data, contents.size);
    const char *folder = getenv("FUZZ_SEEDS");
    if (folder)
        write_file(folder, name, bytes_span(&seed));
    bytes_free(&seed);
}

/* Also empties `contents`. */
static inline void save_written_seed(int choice, struct bytes *contents)
{
    save_seed(choice, bytes_span(contents));
    bytes_free(contents);
}

/* All of a string literal, which may hold NULs. */
#define LITERAL(text) ((struct span){text, sizeof(text) - 1})

static char scratch[] = "/dev/shm/weft-fuzz-XXXXXX";

static inline int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static inline void remove_scratch(void)
{
    nftw(scratch, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static inline void make_scratch(void)
{
    require(mkdtemp(scratch) && atexit(remove_scratch) == 0);
}

/* Each target that includes this has one. It runs once, and saves the seeds. */
static void set_up(void);

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count, (void)arguments;
    set_up();
    return 0;
}
