/* Checks that programs find Weft: asks each ICD loader, and examines the .icd files that it reads. */
#include "cli/doctor/doctor.h"

#include "util/file.h"
#include "util/text.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOADER "libOpenCL.so.1"
#define SYSTEM_VENDORS "/etc/OpenCL/vendors"
#define IN_WHEEL "/weft_opencl/lib/libweft.so"

enum { MAX_PLATFORMS = 16, LARGEST_ICD_FILE = 1 << 16 };

/* What a loader, or a driver by itself, offers. */
struct listing {
    const char *library;
    char path[PATH_MAX], error[LINE_BYTES];
    cl_uint count;
    struct {
        char name[128], library[PATH_MAX];
    } platforms[MAX_PLATFORMS];
};

/* Where one loader looks, and what came of it. */
struct search {
    const char *variable; /* that names the place, or NULL */
    bool is_condas;
    char place[PATH_MAX + NAME_MAX + 1];
    bool misses_weft, is_explained;
    bool holds_weft; /* one that works */
};

static void locate(const void *address, char path[PATH_MAX])
{
    Dl_info found;
    if (!dladdr(address, &found) || !realpath(found.dli_fname, path))
        *path = 0;
}

static void list_platforms(struct listing *listing, clIcdGetPlatformIDsKHR_fn get_platforms)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    locate(get_platforms, listing->path);
    if (get_platforms(MAX_PLATFORMS, platforms, &count) != CL_SUCCESS)
        return;
    for (; listing->count < count && listing->count < MAX_PLATFORMS; listing->count++) {
        cl_platform_id platform = platforms[listing->count];
        const cl_icd_dispatch *calls = *(const cl_icd_dispatch **)platform;
        calls->clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof listing->platforms[0].name - 1,
                                 listing->platforms[listing->count].name, NULL);
        locate(calls->clGetDeviceIDs, listing->platforms[listing->count].library);
    }
}

static void *open_symbol(struct listing *listing, const char *name)
{
    void *library = dlopen(listing->library, RTLD_LAZY), *symbol = library ? dlsym(library, name) : NULL;
    if (!library)
        (void)snprintf(listing->error, sizeof listing->error, "%s", dlerror());
    else if (!symbol)
        (void)snprintf(listing->error, sizeof listing->error, "%s has no %s", listing->library, name);
    return symbol;
}

static void ask_loader(void *listing)
{
    void *get_platforms = open_symbol(listing, "clGetPlatformIDs");
    if (get_platforms)
        list_platforms(listing, get_platforms);
}

static void ask_driver(void *listing)
{
    void *(*find_extension)(const char *) = open_symbol(listing, "clGetExtensionFunctionAddress");
    void *get_platforms = find_extension ? find_extension("clIcdGetPlatformIDsKHR") : NULL;
    if (get_platforms)
        list_platforms(listing, get_platforms);
}

static bool is_icd_name(const char *path)
{
    return fnmatch("*.icd", path, 0) == 0;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static const char *last_part(const char *path)
{
    return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

/* Trouble with another vendor's file is no problem for Weft. */
static enum verdict judge(struct search *search, const char *file, const char *library)
{
    bool is_cause = search->misses_weft && (strcasestr(last_part(file), "weft") || strstr(library, "libweft"));
    search->is_explained |= is_cause;
    return is_cause ? VERDICT_PROBLEM : VERDICT_WARNING;
}

/* Only a folder with a slash at its end means the same to every loader. */
static void advise_weft_alone(const char *lead)
{
    advise("%s: %sexport OCL_ICD_VENDORS=$(mktemp -d)/ && echo %s > \"$OCL_ICD_VENDORS/weft.icd\"", lead,
           getenv("OCL_ICD_FILENAMES") ? "unset OCL_ICD_FILENAMES && " : "", shell_word(library_path()));
}

static void advise_on_file(enum verdict verdict, const char *file)
{
    if (!is_icd_name(file))
        advise("Correct the variable that names it, or unset that.");
    else if (verdict == VERDICT_PROBLEM)
        advise("Write it again: echo %s > %s", shell_word(library_path()), shell_word(file));
    else
        advise("Install that driver again, or remove the file.");
}

static void examine_driver(struct search *search, const char *file, const char *library)
{
    static struct listing listing;
    listing = (struct listing){.library = library};
    struct probe_result result;
    if (!probe(ask_driver, &listing, sizeof listing, &result)) {
        search->is_explained = true;
        report(VERDICT_PROBLEM, "vendors", "the driver of %s %s, and so will every OpenCL program", file,
               result.failure);
        advise_on_file(VERDICT_WARNING, file);
    } else if (!listing.count) {
        enum verdict verdict = judge(search, file, library);
        report(verdict, "vendors", "the driver of %s %s%s", file,
               *listing.error ? "does not load: " : "offers no platform", listing.error);
        advise_on_file(verdict, file);
    } else {
        search->holds_weft |= strcmp(listing.platforms[0].name, "Weft") == 0;
    }
}

/* Loaders take the text as it is, but for one newline at its end. */
static const char *find_flaw(struct bytes *text)
{
    if (text->size && text->data[text->size - 1] == '\n')
        text->data[--text->size] = 0;
    return !text->size                         ? "is empty"
           : strlen(text->data) != text->size  ? "is not plain text; it may be in UTF-16"
           : byte_order_mark_bytes(text->data) ? "begins with a byte order mark"
           : strchr(text->data, '\r')          ? "has Windows line ends (CRLF)"
           : strchr(text->data, '\n')          ? "has more than one line"
           : strchr(" \t", text->data[0]) || strchr(" \t", text->data[text->size - 1])
               ? "has white space around the library's name"
               : NULL;
}

static void examine_file(struct search *search, const char *path)
{
    struct bytes text = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    char unreadable[128];
    bool was_read = file >= 0 && file_read(file, LARGEST_ICD_FILE, &text);
    (void)snprintf(unreadable, sizeof unreadable, file < 0 ? "cannot be read: %m" : "is not a small text file");
    const char *flaw = was_read ? find_flaw(&text) : unreadable;
    if (flaw) {
        enum verdict verdict = judge(search, path, text.data ? text.data : "");
        report(verdict, "vendors", "%s %s", path, flaw);
        if (file < 0 && access(path, F_OK) == 0)
            advise("Let everyone read it: chmod a+r %s", shell_word(path));
        else
            advise_on_file(verdict, path);
    } else {
        examine_driver(search, path, text.data);
    }
    if (file >= 0)
        close(file);
    bytes_free(&text);
}

static void examine_folder(struct search *search)
{
    struct dirent **entries = NULL;
    int count = scandir(search->place, &entries, NULL, alphasort);
    if (count < 0 && access(search->place, F_OK) == 0) {
        search->is_explained = true;
        report(VERDICT_PROBLEM, "vendors", "%s cannot be read", search->place);
        advise("Let everyone read it: chmod a+rx %s", shell_word(search->place));
    }
    for (int i = 0; i < count; i++) {
        char path[sizeof search->place + NAME_MAX + 1];
        (void)snprintf(path, sizeof path, "%s/%s", search->place, entries[i]->d_name);
        if (is_icd_name(path)) {
            examine_file(search, path);
        } else if (judge(&(struct search){.misses_weft = search->misses_weft}, path, "") == VERDICT_PROBLEM) {
            report(VERDICT_WARNING, "vendors", "loaders ignore %s, since its name does not end in .icd", path);
        }
        free(entries[i]);
    }
    free(entries);
}

static const char *variable_value(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* The rules are those of libOpenCL(7). conda builds that loader with a folder of the environment's own. */
static void find_place(const char *loader, struct search *search)
{
    const char *chosen = variable_value("OCL_ICD_VENDORS"), *moved = variable_value("OPENCL_VENDOR_PATH");
    int prefix = (int)(last_part(loader) - loader) - (int)strlen("/lib/");
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%.*s/conda-meta", prefix > 0 ? prefix : 0, loader);
    bool is_condas = prefix > 0 && is_folder(folder);
    (void)snprintf(folder, sizeof folder, "%.*s%s", is_condas && !moved ? prefix : 0, loader,
                   moved ? moved : SYSTEM_VENDORS);
    search->variable = chosen ? "OCL_ICD_VENDORS" : moved ? "OPENCL_VENDOR_PATH" : NULL;
    search->is_condas = is_condas && !search->variable;
    if (chosen && is_icd_name(chosen) && !strchr(chosen, '/')) {
        (void)snprintf(search->place, sizeof search->place, "%s/%.*s", folder, NAME_MAX, chosen);
        if (access(search->place, F_OK) == 0)
            return;
    }
    (void)snprintf(search->place, sizeof search->place, "%s", chosen ? chosen : folder);
}

static void advise_registering(const struct search *search)
{
    char file[sizeof search->place + 16];
    (void)snprintf(file, sizeof file, "%s/weft.icd", search->place);
    advise("%s: %s%s%secho %s > %s", search->variable ? "Unset the variable, or add Weft there" : "Add Weft there",
           is_folder(search->place) ? "" : "mkdir -p ", is_folder(search->place) ? "" : shell_word(search->place),
           is_folder(search->place) ? "" : " && ", shell_word(library_path()), shell_word(file));
    advise_weft_alone("Or offer Weft alone, in this shell");
}

static void explain_absence(const struct search *search)
{
    if (search->variable && search->holds_weft) {
        report(VERDICT_PROBLEM, "vendors",
               "%s names %s, but this loader does not look there; Khronos' takes only a folder, in OCL_ICD_VENDORS, "
               "and the CUDA toolkit's only one that ends in a slash",
               search->variable, search->place);
        advise_weft_alone("Offer Weft alone, under any loader");
        return;
    }
    if (search->variable && !is_folder(search->place)) {
        report(VERDICT_PROBLEM, "vendors", "%s names %s, which %s", search->variable, search->place,
               access(search->place, F_OK) == 0 ? "is not Weft" : "does not exist");
        advise_weft_alone("Unset it, or offer Weft alone");
        return;
    }
    if (search->variable)
        report(VERDICT_PROBLEM, "vendors", "%s confines the loader to %s, where no .icd file names Weft",
               search->variable, search->place);
    else if (search->is_condas)
        report(VERDICT_PROBLEM, "vendors",
               "this conda environment's loader reads its own folder, %s, instead of " SYSTEM_VENDORS
               ", and no .icd file there names Weft",
               search->place);
    else
        report(VERDICT_PROBLEM, "vendors", "Weft is not registered: no .icd file in %s names it", search->place);
    advise_registering(search);
}

/* Khronos' loader reads these beside any folder, as does ocl-icd from 2.3.5 on. */
static void examine_listed_drivers(struct search *search)
{
    const char *setting = variable_value("OCL_ICD_FILENAMES");
    char *list = setting ? strdup(setting) : NULL;
    struct search own = {.misses_weft = search->misses_weft};
    for (char *rest = list, *library; (library = strsep(&rest, ":"));)
        if (*library)
            examine_driver(&own, library, library);
    search->is_explained |= own.is_explained;
    free(list);
}

static void examine_place(const char *loader, bool misses_weft)
{
    struct search search = {.misses_weft = misses_weft};
    find_place(loader, &search);
    /* Two loaders often read one folder. */
    static struct search last;
    if (strcmp(last.place, search.place) == 0 && last.misses_weft == misses_weft)
        return;
    last = search;
    examine_listed_drivers(&search);
    bool exists = access(search.place, F_OK) == 0;
    if (is_folder(search.place))
        examine_folder(&search);
    else if (exists && is_icd_name(search.place))
        examine_file(&search, search.place);
    else if (exists && misses_weft)
        examine_driver(&search, search.place, search.place);
    if (misses_weft && !search.is_explained)
        explain_absence(&search);
}

/* Returns whether Weft is among them. */
static bool report_platforms(const struct listing *listing)
{
    struct bytes names = {0};
    cl_uint weft = listing->count;
    for (cl_uint i = listing->count; i-- > 0;)
        weft = strcmp(listing->platforms[i].name, "Weft") == 0 ? i : weft;
    for (cl_uint i = 0; i < listing->count; i++)
        bytes_printf(&names, "%s%s", i ? ", " : "", listing->platforms[i].name);
    bool has_weft = weft < listing->count;
    report(has_weft ? VERDICT_OK : VERDICT_WARNING, "loader", "%s offers %s%s", listing->path,
           names.data ? names.data : "no platform", has_weft || !names.data ? "" : ", but not Weft");
    bytes_free(&names);
    if (has_weft && weft) {
        report(VERDICT_WARNING, "loader", "programs that take the first platform get %s", listing->platforms[0].name);
        advise_weft_alone("Offer Weft alone");
    }
    const char *library = has_weft ? listing->platforms[weft].library : "";
    if (*library && strcmp(library, library_path()) != 0) {
        report(VERDICT_WARNING, "loader", "programs get the Weft in %s, but this command checks %s", library,
               library_path());
        advise("Run the weft of that installation, or correct the .icd file.");
    }
    return has_weft;
}

/* `known` is the path of a loader that needs no second look, and becomes this one's. */
static void check_loader(const char *library, char known[PATH_MAX])
{
    static struct listing listing;
    listing = (struct listing){.library = library};
    struct probe_result result;
    bool has_answered = probe(ask_loader, &listing, sizeof listing, &result);
    if (*listing.error) {
        report(VERDICT_PROBLEM, "loader", "there is no usable ICD loader: %s", listing.error);
        advise("Install one; Debian's is ocl-icd-libopencl1.%s",
               variable_value("LD_LIBRARY_PATH") ? " LD_LIBRARY_PATH may be hiding it." : "");
        return;
    }
    if (*known && strcmp(known, listing.path) == 0)
        return;
    memcpy(known, listing.path, PATH_MAX);
    if (!has_answered)
        report(VERDICT_PROBLEM, "loader", "listing the platforms with %s %s", *known ? known : library, result.failure);
    examine_place(listing.path, has_answered && !report_platforms(&listing));
}

static int is_loader(const struct dirent *entry)
{
    return fnmatch("libOpenCL*.so*", entry->d_name, 0) == 0;
}

/* Weft's wheel registers it only with the loader in PyOpenCL's wheel, which reads the .icd files beside itself when
 * PYOPENCL_HOME says where it is. Returns whether this Weft is installed that way. */
static bool check_pyopencls_loader(char known[PATH_MAX])
{
    const char *library = library_path();
    if (fnmatch("*" IN_WHEEL, library, 0) != 0)
        return false;
    char home[PATH_MAX + 16], path[sizeof home + NAME_MAX + 16];
    (void)snprintf(home, sizeof home, "%.*s/pyopencl", (int)(strlen(library) - strlen(IN_WHEEL)), library);
    (void)snprintf(path, sizeof path, "%s/.libs", home);
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, is_loader, alphasort);
    bool is_found = count > 0 && setenv("PYOPENCL_HOME", home, 1) == 0;
    if (is_found) {
        (void)snprintf(path, sizeof path, "%s/.libs/%s", home, entries[0]->d_name);
        check_loader(path, known);
        report(VERDICT_NOTE, "loader", "programs that do not use this environment's PyOpenCL must be told of Weft");
        advise("For those: export OCL_ICD_VENDORS=%s", shell_word(library));
    }
    while (count > 0)
        free(entries[--count]);
    free(entries);
    return is_found;
}

void check_loaders(void)
{
    char known[PATH_MAX] = "", condas[PATH_MAX];
    if (check_pyopencls_loader(known))
        return;
    check_loader(LOADER, known);
    const char *conda = variable_value("CONDA_PREFIX");
    if (conda && snprintf(condas, sizeof condas, "%s/lib/" LOADER, conda) < PATH_MAX && access(condas, F_OK) == 0)
        check_loader(condas, known);
}
