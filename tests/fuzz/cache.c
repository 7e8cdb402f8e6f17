/* Fuzzes the entries of the cache, as a build and a launch read them. After the first byte comes the name of some other
 * file in the folder. That byte says what the rest is: a file as it stands, one without its checksum, the contents of a
 * build's entry, or those of a kernel's machine code. */
#include "core/cache.h"
#include "core/compiler.h"
#include "formats/cache_folder.h"
#include "program.h"

enum { WHOLE_FILE, UNSEALED_FILE, BUILD, CODE, CHOICES };

static struct bytes sample_build;
static unsigned choice, load_count;
static struct span contents;

static void write_build(struct bytes *entry)
{
    struct bytes binary = {0}, tried = {0}, answer = {0};
    write_sample_binary(&binary, false);
    checksum_append(&binary);
    includes_read("present.h", &answer, &tried);
    includes_read("absent", &answer, &tried);
    bytes_append_block(entry, tried.data, tried.size);
    bytes_append_string(entry, "warning");
    bytes_append_block(entry, binary.data, binary.size);
    bytes_free(&binary);
    bytes_free(&tried);
    bytes_free(&answer);
}

static void write_entry_file(const char *name)
{
    struct bytes file = {0};
    bytes_append(&file, contents.data, contents.size);
    if (choice == UNSEALED_FILE)
        checksum_append(&file);
    write_file(scratch, name, bytes_span(&file));
    bytes_free(&file);
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
bool __real_cache_load(struct hash key, struct bytes *loaded);

/* Puts the entry there just before it is read. The first is the build's, and the second the code's. */
bool __wrap_cache_load(struct hash key, struct bytes *loaded)
{
    bool is_build = load_count++ == 0;
    if (!is_build && (choice != CODE || load_count > 2))
        return false;
    char name[CACHE_NAME_BYTES];
    cache_name_file(key, name);
    if (choice < BUILD)
        write_entry_file(name);
    else
        cache_store(key, is_build && choice == CODE ? bytes_span(&sample_build) : contents);
    bool found = __real_cache_load(key, loaded);
    int folder = open(scratch, O_RDONLY | O_CLOEXEC);
    unlinkat(folder, name, 0);
    close(folder);
    return found;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static void list_with_file(const char *name)
{
    struct bytes files = {0};
    int folder = open(scratch, O_RDONLY | O_CLOEXEC);
    int file = strchr(name, '/') ? -1 : openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file >= 0) {
        cache_list_files(folder, &files);
        require(!files.size || strcmp(((struct cached_file *)files.data)->name, name) == 0);
        unlinkat(folder, name, 0);
        close(file);
    }
    close(folder);
    bytes_free(&files);
}

static void set_up(void)
{
    make_scratch();
    setenv("WEFT_CACHE_DIR", scratch, 1);
    unsetenv("WEFT_CACHE_MIB");
    open_application();
    compiler_is_present(); /* which reads an entry of its own, once */
    write_build(&sample_build);
    choice = BUILD;
    contents = bytes_span(&sample_build);
    load_count = 0;
    require(use_source() == 1);

    static const char unfinished[] = "0123456789abcdef0123456789abcdef.weft.12";
    struct bytes seed = {0};
    for (int kind = 0; kind < CHOICES; kind++) {
        bytes_append(&seed, unfinished, sizeof unfinished);
        (kind == CODE ? write_sample_code : write_build)(&seed);
        save_written_seed(kind, &seed);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    begin_input(data, size);
    choice = next_byte() % CHOICES;
    list_with_file(next_text());
    contents = next_span(size);
    load_count = 0;
    use_source();
    return 0;
}
