/* Embeds the archive that tools/pack.c makes, and searches it. */
#include "compiler/builtins/archive.h"

#include <stdlib.h>
#include <string.h>

__asm__(".pushsection .rodata\n"
        ".balign 8\n"
        "builtins_archive:\n"
        ".incbin \"" ARCHIVE_PATH "\"\n"
        ".popsection");
__attribute__((visibility("hidden"))) extern const char builtins_archive[];

static int compare_with_member(const void *key, const void *member)
{
    return strcmp(key, builtins_archive + ((const struct archive_member *)member)->key_offset);
}

struct span archive_find(const char *key)
{
    const struct archive *archive = (const struct archive *)builtins_archive;
    const struct archive_member *member =
        bsearch(key, archive->members, archive->count, sizeof *member, compare_with_member);
    return member ? (struct span){builtins_archive + member->bitcode_offset, member->bitcode_size} : (struct span){0};
}
