/* Finds vendors' drivers as an ICD loader would, but without one: the loader would offer Weft to itself. */
#include "devices/bridge/bridge.h"
#include "util/file.h"
#include "util/library.h"
#include "util/log.h"
#include "util/text.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 256, MAX_ICD_BYTES = 1 << 16 };

struct search {
    bool (*found)(cl_device_id device);
    unsigned device_count;
    struct bytes problem; /* the first */
};

static void note_problem(struct search *search, const char *subject, const char *problem)
{
    log_message(LOG_INFO, "bridge: %s%s", subject, problem);
    if (!search->problem.size)
        bytes_printf(&search->problem, "%s%s", subject, problem);
}

static void search_platform(struct search *search, const char *library, cl_platform_id platform)
{
    const cl_icd_dispatch *call = *(const cl_icd_dispatch *const *)platform;
    char name[256] = "";
    call->clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name - 1, name, NULL);
    /* Asking a Weft for its devices would start this search again. */
    if (strcmp(name, "Weft") == 0) {
        note_problem(search, library, " is Weft itself");
        return;
    }
    cl_device_id devices[MAX_DEVICES];
    cl_uint count = 0;
    if (call->clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, devices, &count) != CL_SUCCESS || !count) {
        note_problem(search, library, " finds no device");
        return;
    }
    for (cl_uint i = 0; i < count && i < MAX_DEVICES; i++) {
        if (search->found(devices[i]))
            search->device_count++;
        else
            note_problem(search, library, " has a device that Weft cannot drive");
    }
}

static clIcdGetPlatformIDsKHR_fn find_entry(void *library)
{
    static const char name[] = "clIcdGetPlatformIDsKHR";
    void *entry = dlsym(library, name);
    void *(*find_extension)(const char *) = dlsym(library, "clGetExtensionFunctionAddress");
    return entry || !find_extension ? entry : find_extension(name);
}

/* A driver that has run is never unloaded: it may have threads. */
static void search_library(struct search *search, const char *path)
{
    const char *name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    bool is_weft = fnmatch("libweft.so*", name, 0) == 0;
    if (is_weft || fnmatch("libOpenCL.so*", name, 0) == 0) {
        note_problem(search, path, is_weft ? " is Weft itself" : " is an ICD loader, not a vendor's driver");
        return;
    }
    void *library = library_open(path);
    if (!library) {
        note_problem(search, "", dlerror());
        return;
    }
    clIcdGetPlatformIDsKHR_fn list_platforms = find_entry(library);
    if (!list_platforms) {
        note_problem(search, path, " is not an OpenCL driver");
        library_close(library);
        return;
    }
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (list_platforms(0, NULL, &count) != CL_SUCCESS || !count ||
        list_platforms((cl_uint)min_u64(count, MAX_PLATFORMS), platforms, NULL) != CL_SUCCESS) {
        note_problem(search, path, " finds no platform");
        return;
    }
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++)
        search_platform(search, path, platforms[i]);
}

/* The first line that is not blank, without a byte order mark or white space around it. */
static const char *library_named_in(char *text)
{
    text += byte_order_mark_bytes(text);
    text += strspn(text, " \t\r\n");
    size_t length = strcspn(text, "\r\n");
    while (length && strchr(" \t", text[length - 1]))
        length--;
    text[length] = 0;
    return text;
}

static void search_icd_file(struct search *search, const char *path)
{
    struct bytes text = {0};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0 || !file_read(file, MAX_ICD_BYTES, &text)) {
        note_problem(search, path, file < 0 && errno == ENOENT ? " does not exist" : " cannot be read");
    } else {
        const char *library = text.size ? library_named_in(text.data) : "";
        if (*library)
            search_library(search, library);
        else
            note_problem(search, path, " names no library");
    }
    if (file >= 0)
        close(file);
    bytes_free(&text);
}

/* Loaders take only this spelling from a folder. */
static int is_icd_entry(const struct dirent *entry)
{
    return fnmatch("*.icd", entry->d_name, 0) == 0;
}

static void search_folder(struct search *search, const char *folder)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_icd_entry, versionsort);
    if (count <= 0)
        note_problem(search, folder, count ? " cannot be read" : " has no .icd file");
    for (int i = 0; i < count; i++) {
        struct bytes path = {0};
        bytes_printf(&path, "%s/%s", folder, entries[i]->d_name);
        if (!path.failed)
            search_icd_file(search, path.data);
        bytes_free(&path);
        free(entries[i]);
    }
    free(entries);
}

void vendors_find_devices(const char *path, bool (*found)(cl_device_id device))
{
    struct search search = {.found = found};
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        search_folder(&search, path);
    else if (fnmatch("*.icd", path, FNM_CASEFOLD) == 0)
        search_icd_file(&search, path);
    else
        search_library(&search, path);
    if (!search.device_count)
        log_message(LOG_ALWAYS, "ignoring \"bridge:%s\" in WEFT_DEVICES: %s", path,
                    search.problem.data ? search.problem.data : "out of memory");
    bytes_free(&search.problem);
}
