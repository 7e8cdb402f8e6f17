/* See shared_object.h. */
#include "compiler/shared_object.h"

#include "compiler/shim/lld.h"
#include "util/arithmetic.h"
#include "util/file.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <stdio.h>
#include <unistd.h>

/* What LLVM's code may call. These are the files that programs run with, which need no development package. */
static const char *const system_libraries[] = {LIBC_SO, LIBM_SO, LIBGCC_S_SO};

/* Every process has these, so an object that calls nothing else names no library, and links sooner. */
static bool always_present(const char *symbol)
{
    return strcmp(symbol, "memcpy") == 0 || strcmp(symbol, "memmove") == 0 || strcmp(symbol, "memset") == 0;
}

/* `object` comes straight from LLVM, so it is well formed and aligned. */
static bool calls_libraries(struct span object)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object.data;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(object.data + header->e_shoff);
    for (const Elf64_Shdr *section = sections; section < sections + header->e_shnum; section++) {
        if (section->sh_type != SHT_SYMTAB)
            continue;
        const Elf64_Sym *symbols = (const Elf64_Sym *)(object.data + section->sh_offset);
        const char *names = object.data + sections[section->sh_link].sh_offset;
        for (size_t i = 1; i < section->sh_size / sizeof *symbols; i++)
            if (symbols[i].st_shndx == SHN_UNDEF && !always_present(names + symbols[i].st_name))
                return true;
    }
    return false;
}

/* This machine's libraries are of no use to another kind. An object that needs one then fails to link. */
static bool is_for_this_machine(struct span object)
{
#if defined(__aarch64__)
    return ((const Elf64_Ehdr *)object.data)->e_machine == EM_AARCH64;
#else
    return ((const Elf64_Ehdr *)object.data)->e_machine == EM_X86_64;
#endif
}

static const char *library_path(const char *name)
{
    void *library = dlopen(name, RTLD_LAZY);
    struct link_map *map = NULL;
    return library && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : NULL;
}

/* The result goes to standard output, which is the one way to keep lld from making a temporary file. */
static bool run_linker(int input, struct span object, struct bytes *log)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", input);
    /* Few segments make for a quick dlopen. */
    const char *arguments[24] = {"ld.lld",
                                 "-shared",
                                 "-o",
                                 "-",
                                 "--threads=1",
                                 "-Bsymbolic",
                                 "-znorelro",
                                 "--no-rosegment",
                                 "-znoexecstack",
                                 "--eh-frame-hdr",
                                 "--as-needed",
                                 "--hash-style=gnu",
                                 "--no-dependent-libraries",
                                 path};
    size_t count = 0;
    while (arguments[count])
        count++;
    if (calls_libraries(object)) {
        arguments[count++] = "--no-undefined";
        for (size_t i = 0; is_for_this_machine(object) && i < COUNT_OF(system_libraries); i++)
            if ((arguments[count] = library_path(system_libraries[i])))
                count++;
    }
    return lld_link(arguments, count, log);
}

bool shared_object_link(struct span object, struct bytes *result, struct bytes *log)
{
    int input = file_in_memory(object), output = file_in_memory((struct span){0});
    bool ready = input >= 0 && output >= 0 && dup2(output, STDOUT_FILENO) >= 0;
    if (!ready)
        bytes_printf(log, "error: cannot make a file in memory for the linker: %m\n");
    bool linked = ready && run_linker(input, object, log) && file_read(output, SIZE_MAX, result);
    if (input >= 0)
        close(input);
    if (output >= 0)
        close(output);
    return linked;
}
