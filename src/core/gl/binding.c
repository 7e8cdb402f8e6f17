/* See binding.h. */
#include "core/gl/binding.h"

#include "core/error.h"
#include "util/library.h"

#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glx.h>
#include <X11/Xlibint.h>
#include <dlfcn.h>

// clang-format off
#define GLX_FUNCTIONS(X) \
    X(glXGetProcAddressARB) X(glXQueryContext) X(glXChooseFBConfig) X(glXMakeContextCurrent) X(glXDestroyContext) \
    X(glXGetCurrentContext) X(XSetErrorHandler) X(XSync) X(XFree) X(XAddExtension) X(XESetCloseDisplay)
#define EGL_FUNCTIONS(X) \
    X(eglGetProcAddress) X(eglQueryContext) X(eglChooseConfig) X(eglQueryAPI) X(eglBindAPI) X(eglCreateContext) \
    X(eglMakeCurrent) X(eglDestroyContext) X(eglReleaseThread) X(eglGetCurrentContext)
// clang-format on

/* Each half is constant once it is loaded. */
static struct {
#define DECLARE(name) __typeof__(name) *(name);
    GLX_FUNCTIONS(DECLARE)
    EGL_FUNCTIONS(DECLARE)
} call;

static bool has_glx, has_egl;

#define LOAD(name) &&(call.name = dlsym(library, #name))

static void load_glx(void)
{
    /* It depends on Xlib, so that is searched too. */
    void *library = library_open("libGL.so.1");
    has_glx = library GLX_FUNCTIONS(LOAD);
}

static void load_egl(void)
{
    void *library = library_open("libEGL.so.1");
    has_egl = library EGL_FUNCTIONS(LOAD);
}

/* Held while the process's one handler of X errors is ours. */
static pthread_mutex_t x_lock = PTHREAD_MUTEX_INITIALIZER;
static void (*_Atomic on_display_close)(void *display);

static int ignore_error(Display *display, XErrorEvent *error)
{
    (void)display, (void)error;
    return 0;
}

static int close_display(Display *display, XExtCodes *codes)
{
    (void)codes;
    on_display_close(display);
    return 0;
}

static GLXContext create_glx_context(Display *display, GLXContext shared)
{
    int screen = 0, config_id = 0, count = 0;
    PFNGLXCREATECONTEXTATTRIBSARBPROC create =
        (PFNGLXCREATECONTEXTATTRIBSARBPROC)call.glXGetProcAddressARB((const GLubyte *)"glXCreateContextAttribsARB");
    if (!create || call.glXQueryContext(display, shared, GLX_SCREEN, &screen) != Success)
        return NULL;
    call.glXQueryContext(display, shared, GLX_FBCONFIG_ID, &config_id);
    int wanted[] = {config_id > 0 ? GLX_FBCONFIG_ID : None, config_id, None};
    GLXFBConfig *configs = call.glXChooseFBConfig(display, screen, wanted, &count);
    /* From 3.0 on, a context needs no drawable. */
    const int version[] = {GLX_CONTEXT_MAJOR_VERSION_ARB, 3, GLX_CONTEXT_MINOR_VERSION_ARB, 2, None};
    GLXContext context = configs && count ? create(display, configs[0], shared, True, version) : NULL;
    if (configs)
        call.XFree(configs);
    return context;
}

static cl_int create_with_glx(struct gl_binding *binding, void (*display_closes)(void *display))
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_glx);
    REQUIRE(has_glx, CL_INVALID_OPERATION, "cannot load libGL.so.1");
    Display *display = binding->origin.glx_display;
    /* By default an X error ends the process. Those that are already on their way belong to the application. */
    pthread_mutex_lock(&x_lock);
    call.XSync(display, False);
    XErrorHandler own_handler = call.XSetErrorHandler(ignore_error);
    binding->context = create_glx_context(display, binding->origin.context);
    call.XSync(display, False);
    call.XSetErrorHandler(own_handler);
    pthread_mutex_unlock(&x_lock);
    if (!binding->context)
        return CL_SUCCESS;

    /* Xlib calls the newest of these hooks first, so this one comes before GLX's own. */
    on_display_close = display_closes;
    XExtCodes *codes = call.XAddExtension(display);
    if (!codes) {
        call.glXDestroyContext(display, binding->context);
        return OUT_OF_MEMORY();
    }
    call.XESetCloseDisplay(display, codes->extension, close_display);
    return CL_SUCCESS;
}

static cl_int create_with_egl(struct gl_binding *binding)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_egl);
    REQUIRE(has_egl, CL_INVALID_OPERATION, "cannot load libEGL.so.1");
    EGLDisplay display = binding->origin.egl_display;
    EGLint api = 0, config_id = 0, count = 0;
    if (!call.eglQueryContext(display, binding->origin.context, EGL_CONTEXT_CLIENT_TYPE, &api))
        return CL_SUCCESS;
    EGLConfig config = EGL_NO_CONFIG_KHR;
    if (call.eglQueryContext(display, binding->origin.context, EGL_CONFIG_ID, &config_id) && config_id > 0)
        call.eglChooseConfig(display, (EGLint[]){EGL_CONFIG_ID, config_id, EGL_NONE}, &config, 1, &count);
    binding->egl_api = (unsigned)api;
    binding->is_embedded = api == EGL_OPENGL_ES_API;
    const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, binding->is_embedded ? 1 : 2,
                              EGL_NONE};
    EGLenum own_api = call.eglQueryAPI();
    call.eglBindAPI(binding->egl_api);
    binding->context = call.eglCreateContext(display, config, binding->origin.context, version);
    call.eglBindAPI(own_api);
    return CL_SUCCESS;
}

cl_int gl_binding_create(struct gl_origin origin, void (*display_closes)(void *display), struct gl_binding *binding)
{
    *binding = (struct gl_binding){.origin = origin};
    TRY(origin.glx_display ? create_with_glx(binding, display_closes) : create_with_egl(binding));
    REQUIRE(binding->context, CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR,
            "the OpenGL context is not valid, or no context of OpenGL 3.2 or OpenGL ES 3.1 can share with it");
    return CL_SUCCESS;
}

bool gl_binding_make_current(const struct gl_binding *binding)
{
    if (binding->origin.glx_display)
        return call.glXMakeContextCurrent(binding->origin.glx_display, None, None, binding->context);
    return call.eglBindAPI(binding->egl_api) &&
           call.eglMakeCurrent(binding->origin.egl_display, EGL_NO_SURFACE, EGL_NO_SURFACE, binding->context);
}

void gl_binding_destroy(const struct gl_binding *binding)
{
    if (binding->origin.glx_display) {
        call.glXMakeContextCurrent(binding->origin.glx_display, None, None, NULL);
        call.glXDestroyContext(binding->origin.glx_display, binding->context);
    } else {
        call.eglDestroyContext(binding->origin.egl_display, binding->context);
        call.eglReleaseThread();
    }
}

void *gl_binding_function(const struct gl_binding *binding, const char *name)
{
    return binding->origin.glx_display ? (void *)call.glXGetProcAddressARB((const GLubyte *)name)
                                       : (void *)call.eglGetProcAddress(name);
}

bool gl_binding_thread_has_context(const struct gl_binding *binding)
{
    return binding->origin.glx_display ? call.glXGetCurrentContext() != NULL : call.eglGetCurrentContext() != NULL;
}
