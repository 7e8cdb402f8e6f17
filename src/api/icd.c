/* How the ICD loader gets in: the exported symbols, the dispatch table, and entry points by name. */
#include "api/api.h"
#include "api/command_buffer.h"
#include "api/entry_points.h"
#include "util/log.h"

#include <string.h>

typedef void (*entry_point)(void);

/* Stands for any function that returns a code: the caller's arguments stay unread. */
static cl_int refuse(void)
{
    return FAIL(CL_INVALID_OPERATION,
                "Weft offers no pipes, no sharing with Direct3D or of EGL's images, and no device fission");
}

/* These stand for the functions that return an object. Their last argument is where the code goes. */
#define UNREAD(name) __attribute__((unused)) uintptr_t name
#define REFUSER(count, ...) \
    static void *refuse_with_##count##_arguments(__VA_ARGS__, cl_int *errcode_ret) \
    { \
        set_error(errcode_ret, refuse()); \
        return NULL; \
    }
REFUSER(4, UNREAD(a), UNREAD(b), UNREAD(c))
REFUSER(5, UNREAD(a), UNREAD(b), UNREAD(c), UNREAD(d))
REFUSER(6, UNREAD(a), UNREAD(b), UNREAD(c), UNREAD(d), UNREAD(e))

cl_int clGetPipeInfo(cl_mem pipe, cl_pipe_info param_name, size_t param_value_size, void *param_value,
                     size_t *param_value_size_ret)
{
    (void)pipe, (void)param_name, (void)param_value_size, (void)param_value, (void)param_value_size_ret;
    return FAIL(CL_INVALID_MEM_OBJECT, "there are no pipes");
}

/* While errors are logged, calls pass through a wrapper that notes their name. No entry point has more than these
 * parameters, and all are integers or pointers, so one signature forwards any call. */
// clang-format off
#define FOR_PARAMETERS(X) X(a), X(b), X(c), X(d), X(e), X(f), X(g), X(h), X(i), X(j), X(k), X(l), X(m), X(n), X(o), X(p)
// clang-format on
#define DECLARE(name) uintptr_t name
#define PASS(name) name
typedef uintptr_t any_call(FOR_PARAMETERS(DECLARE));

__attribute__((cold, noinline)) static uintptr_t call_as(FOR_PARAMETERS(DECLARE), const char *name,
                                                         entry_point function)
{
    const char *outer = error_api_call;
    error_api_call = name;
    uintptr_t result = ((any_call *)function)(FOR_PARAMETERS(PASS));
    error_api_call = outer;
    return result;
}

#define OWN(name) ALIAS(name, name)
#define TAGGED OWN
#define ABSENT ALIAS
#define ALIAS(name, function) \
    __attribute__((cold)) static uintptr_t named_##name(FOR_PARAMETERS(DECLARE)) \
    { \
        return call_as(FOR_PARAMETERS(PASS), #name, (entry_point)(function)); \
    }
DISPATCHED_ENTRY_POINTS
EXTENSION_ENTRY_POINTS
#undef ALIAS
#undef TAGGED

#define TAGGED(name) (entry_point) CL_ICD2_TAG_KHR,
#define ALIAS(name, function) (entry_point)(function),
static const entry_point dispatch_table[] = {DISPATCHED_ENTRY_POINTS};
#undef ALIAS
#define ALIAS(name, function) (entry_point) named_##name,
static const entry_point naming_dispatch_table[] = {DISPATCHED_ENTRY_POINTS};
#undef ALIAS
#undef ABSENT
#undef TAGGED

static void *find_entry_point(const char *name, bool only_extensions)
{
#define ALIAS(name, function) {#name, (entry_point)(function), (entry_point)named_##name},
#define ABSENT(name, function)
#define TAGGED OWN
    static const struct {
        const char *name;
        entry_point function, naming;
    } entry_points[] = {EXTENSION_ENTRY_POINTS DISPATCHED_ENTRY_POINTS};
    if (!name)
        return NULL;
    /* An extension's function ends with its vendor's tag, but for those of cl_khr_gl_sharing. Loaders also ask for
     * clGetPlatformInfo this way. */
    const char *tag = name + strlen(name) - min_u64(strlen(name), 3);
    bool is_extension =
        strspn(tag, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == 3 || strstr(name, "GL") || strcmp(name, "clGetPlatformInfo") == 0;
    for (size_t i = 0; i < COUNT_OF(entry_points) && (is_extension || !only_extensions); i++)
        if (strcmp(entry_points[i].name, name) == 0)
            return (void *)(log_enabled(LOG_ERROR) ? entry_points[i].naming : entry_points[i].function);
    return NULL;
}

static void initialize(void)
{
    platform_init(log_enabled(LOG_ERROR) ? naming_dispatch_table : dispatch_table);
}

cl_int clGetPlatformIDs(cl_uint num_entries, cl_platform_id *platforms, cl_uint *num_platforms)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    REQUIRE(platforms ? num_entries > 0 : num_platforms != NULL, CL_INVALID_VALUE, "there is no room for an answer");
    if (platforms)
        platforms[0] = &weft_platform;
    if (num_platforms)
        *num_platforms = 1;
    return CL_SUCCESS;
}

EXPORTED cl_int clIcdGetPlatformIDsKHR(cl_uint num_entries, cl_platform_id *platforms, cl_uint *num_platforms)
{
    return clGetPlatformIDs(num_entries, platforms, num_platforms);
}

EXPORTED void *clGetExtensionFunctionAddress(const char *func_name)
{
    return find_entry_point(func_name, true);
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *func_name)
{
    return check_handle(platform, OBJECT_PLATFORM) == CL_SUCCESS ? find_entry_point(func_name, true) : NULL;
}

EXPORTED void *clIcdGetFunctionAddressForPlatformKHR(cl_platform_id platform, const char *name)
{
    return check_handle(platform, OBJECT_PLATFORM) == CL_SUCCESS ? find_entry_point(name, false) : NULL;
}

EXPORTED cl_int clIcdSetPlatformDispatchDataKHR(cl_platform_id platform, void *dispatch_data)
{
    TRY(check_handle(platform, OBJECT_PLATFORM));
    platform_set_dispatch_data(dispatch_data);
    return CL_SUCCESS;
}
