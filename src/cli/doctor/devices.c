/* Runs a kernel on each device, with the cache off, and explains what fails from the library's own log. */
#include "cli/doctor/doctor.h"

#include "cli/terminal.h"
#include "formats/device_list.h"
#include "util/arithmetic.h"
#include "util/settings.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In the library's line on an entry that it ignores, the cause follows this. */
#define CAUSE_LEAD " in WEFT_DEVICES: "

enum { MAX_DEVICES = 64, ITEMS = 1000 };

/* The devices of one entry of WEFT_DEVICES. */
struct trial {
    const char *entry;
    cl_uint count, tried;
    struct device_trial {
        char name[256];
        char failure[LINE_BYTES]; /* empty if the kernel ran and was right */
        bool failed_to_build;
    } devices[MAX_DEVICES];
};

/* What to do, by the kind of device and a part of the cause. The first that fits is given. */
static const struct {
    const char *kind, *cause, *advice;
} remedies[] = {
    {"remote", "OpenSSL", "Install OpenSSL 3; Debian's is libssl3."},
    {"remote", "server accepts", "Copy the server's key file here, and name it in WEFT_KEY_FILE."},
    {"remote", "chmod", "Make the key's file private with chmod 600."},
    {"remote", "key", "Name the server's key in WEFT_KEY_FILE. If it has none yet, make one with weft keygen."},
    {"remote", "look up", "Correct the host's name, or give its address."},
    {"remote", "refused:", "Ask the server's keeper; weft status shows its load."},
    {"remote", "Connection refused", "Start weft serve --listen HOST:PORT there, and check the port."},
    {"remote", "version", "Install the same release of Weft on both machines."},
    {"remote", "protocol", "Something else listens on that port; check the port of weft serve."},
    {"remote", "PORT", "Write remote:HOST or remote:HOST:PORT."},
    {"remote", "", "Check that the host is up, that weft serve runs there, and that no firewall is in the way."},
    {"bridge", "", "Name a vendor's .icd file or its library after bridge:, and check that its driver is installed."},
    {"cuda", "weft-cuda-probe", "Install Weft again: its bin folder is incomplete."},
    {"cuda", "CUDA_VISIBLE_DEVICES", "Unset CUDA_VISIBLE_DEVICES, or have it list the cards to use."},
    {"cuda", "Weft needs", "Update NVIDIA's driver. A card that is too old may still work through bridge:."},
    {"cuda", "",
     "Check NVIDIA's driver with nvidia-smi. A container needs the cards passed in (docker run --gpus all). "
     "WEFT_CUDA_DRIVER can name libcuda.so.1."},
    {"", "", "WEFT_DEVICES takes cpu, cuda[:N], bridge:ICD, remote:HOST[:PORT] and auto, separated by commas."},
};

static void advise_on(const char *entry, const char *cause)
{
    size_t length = strcspn(entry, ":\"");
    for (size_t i = 0; i < COUNT_OF(remedies); i++) {
        const char *kind = remedies[i].kind;
        if ((!*kind || (strlen(kind) == length && memcmp(kind, entry, length) == 0)) &&
            strstr(cause, remedies[i].cause)) {
            advise("%s", remedies[i].advice);
            return;
        }
    }
}

bool open_alone(const char *entry, struct platform *platform)
{
    return unsetenv("WEFT_PLAN") == 0 && setenv("WEFT_DEVICES", entry, true) == 0 &&
           setenv("WEFT_LOG", "info", true) == 0 && setenv("WEFT_CACHE_MIB", "0", true) == 0 &&
           open_platform(platform) == 0;
}

bool try_build(const cl_icd_dispatch *opencl, cl_program program, cl_device_id device, char failure[LINE_BYTES])
{
    static char log[1 << 16];
    cl_int code = opencl->clBuildProgram(program, 1, &device, "", NULL, NULL);
    if (code == CL_SUCCESS)
        return true;
    opencl->clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log - 1, log, NULL);
    if (!find_line(log, "error", failure))
        (void)snprintf(failure, LINE_BYTES, "OpenCL error %d", code);
    return false;
}

static cl_int run_kernel(const cl_icd_dispatch *opencl, cl_context context, cl_device_id device, cl_program program,
                         cl_int numbers[ITEMS])
{
    cl_int code = CL_SUCCESS;
    cl_command_queue queue = opencl->clCreateCommandQueueWithProperties(context, device, NULL, &code);
    cl_kernel kernel = queue ? opencl->clCreateKernel(program, "triple", &code) : NULL;
    size_t items = ITEMS, bytes = ITEMS * sizeof *numbers;
    cl_mem buffer = kernel ? opencl->clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes, numbers, &code) : NULL;
    if (buffer && (code = opencl->clSetKernelArg(kernel, 0, sizeof buffer, &buffer)) == CL_SUCCESS &&
        (code = opencl->clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL)) == CL_SUCCESS)
        code = opencl->clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, bytes, numbers, 0, NULL, NULL);
    return code;
}

static void try_device(const cl_icd_dispatch *opencl, cl_device_id device, struct device_trial *trial)
{
    const char *source = "kernel void triple(global int *numbers) { numbers[get_global_id(0)] *= 3; }";
    cl_int code = CL_SUCCESS, numbers[ITEMS];
    for (int i = 0; i < ITEMS; i++)
        numbers[i] = i + 1;
    opencl->clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof trial->name - 1, trial->name, NULL);
    cl_context context = opencl->clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    cl_program program = context ? opencl->clCreateProgramWithSource(context, 1, &source, NULL, &code) : NULL;
    if (program && (trial->failed_to_build = !try_build(opencl, program, device, trial->failure)))
        return;
    if (!program || (code = run_kernel(opencl, context, device, program, numbers)) != CL_SUCCESS)
        (void)snprintf(trial->failure, LINE_BYTES, "OpenCL error %d", code);
    for (int i = 0; i < ITEMS && !*trial->failure; i++)
        if (numbers[i] != 3 * (i + 1))
            (void)snprintf(trial->failure, LINE_BYTES, "it gave %d instead of %d", numbers[i], 3 * (i + 1));
}

static void try_entry(void *state)
{
    struct trial *trial = state;
    struct platform platform;
    if (!open_alone(trial->entry, &platform))
        return;
    trial->count = (cl_uint)min_u64(platform.device_count, MAX_DEVICES);
    for (; trial->tried < trial->count; trial->tried++)
        try_device(platform.opencl, platform.devices[trial->tried], &trial->devices[trial->tried]);
    free(platform.devices);
}

static void report_device(const char *entry, const struct device_trial *trial, const char *log, bool has_compiler)
{
    char reason[LINE_BYTES];
    if (!*trial->failure) {
        report(VERDICT_OK, "device", "%s: %s ran a kernel", entry, trial->name);
    } else if (trial->failed_to_build && !has_compiler) {
        report(VERDICT_WARNING, "device",
               "%s: %s is there, but without the compiler it runs only what was built before", entry, trial->name);
    } else {
        bool has_reason = !trial->failed_to_build && find_line(log, "CL_", reason);
        report(VERDICT_PROBLEM, "device", "%s: %s cannot %s a kernel: %s", entry, trial->name,
               trial->failed_to_build ? "build" : "run", has_reason ? reason : trial->failure);
        advise("Check that cause; WEFT_LOG=info makes any program say more.");
    }
}

static bool has_nvidia_card(void)
{
    glob_t devices = {0};
    bool found = false;
    glob("/sys/bus/pci/devices/*/modalias", 0, NULL, &devices);
    for (size_t i = 0; i < devices.gl_pathc && !found; i++) {
        char text[128] = "";
        FILE *file = fopen(devices.gl_pathv[i], "re");
        /* NVIDIA's number as a vendor, and the class of display controllers. */
        found = file && fgets(text, sizeof text, file) && strstr(text, ":v000010DE") && strstr(text, "bc03");
        if (file)
            (void)fclose(file);
    }
    globfree(&devices);
    return found;
}

/* Returns false if there is no sign of a card at all. */
static bool find_cuda_cause(const char *entry, const char *log, char cause[LINE_BYTES])
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (find_line(log, "no cuda devices", cause) || find_line(log, "leaving out", cause))
        return true;
    bool has_driver = access("/dev/nvidiactl", F_OK) == 0 || setting_text(SETTING_CUDA_DRIVER);
    bool has_card = has_nvidia_card();
    if (has_driver && visible)
        (void)snprintf(cause, LINE_BYTES, "CUDA_VISIBLE_DEVICES=\"%s\" leaves no such card", visible);
    else if (has_driver)
        (void)snprintf(cause, LINE_BYTES, "NVIDIA's driver finds no %scard", strchr(entry, ':') ? "such " : "");
    else if (has_card)
        (void)snprintf(cause, LINE_BYTES, "there is an NVIDIA card, but its driver is not loaded or not passed in");
    else
        (void)snprintf(cause, LINE_BYTES, "there is no NVIDIA card or driver here");
    return has_driver || has_card;
}

static void report_absence(const char *entry, const char *log, bool was_asked_for)
{
    char line[LINE_BYTES];
    const char *cause = line;
    enum verdict verdict = VERDICT_PROBLEM;
    if (strncmp(entry, "cuda", 4) == 0 && (!entry[4] || entry[4] == ':')) {
        bool has_signs = find_cuda_cause(entry, log, line);
        verdict = was_asked_for || setting_text(SETTING_CUDA_DRIVER) ? VERDICT_PROBLEM
                  : has_signs                                        ? VERDICT_WARNING
                                                                     : VERDICT_NOTE;
    } else if (find_line(log, CAUSE_LEAD, line)) {
        cause = strstr(line, CAUSE_LEAD) + strlen(CAUSE_LEAD);
    } else {
        find_line(log, "", line);
    }
    report(verdict, "device", "%s: %s", entry, cause);
    if (verdict != VERDICT_NOTE)
        advise_on(entry, cause);
}

static void check_entry(const char *entry, bool was_asked_for, bool has_compiler)
{
    static struct trial trial;
    trial = (struct trial){.entry = entry};
    struct probe_result result;
    char line[LINE_BYTES];
    show_progress("trying %s", entry);
    bool has_returned = probe(try_entry, &trial, sizeof trial, &result);
    for (cl_uint i = 0; i < trial.tried; i++)
        report_device(entry, &trial.devices[i], result.log, has_compiler);
    if (!has_returned) {
        report(VERDICT_PROBLEM, "device", "%s: %s %s", entry, trial.count ? "running a kernel" : "looking for it",
               result.failure);
        advise("Install its driver again, or leave it out of WEFT_DEVICES.");
    } else if (!trial.count) {
        report_absence(entry, result.log, was_asked_for);
    } else if (find_line(result.log, CAUSE_LEAD, line)) {
        /* A member of an auto device, which the line quotes. */
        report(VERDICT_PROBLEM, "device", "%s: %s", entry, line);
        advise_on(strchr(line, '"') ? strchr(line, '"') + 1 : "", line);
    }
}

static void find_devices(void *state)
{
    (void)state;
    struct platform platform;
    if (open_platform(&platform) == 0)
        free(platform.devices);
}

static void check_plan(void)
{
    struct probe_result result;
    char line[LINE_BYTES];
    if (!setting_text(SETTING_PLAN) || !probe(find_devices, line, 0, &result))
        return;
    if (find_line(result.log, "ignoring WEFT_PLAN", line)) {
        report(VERDICT_PROBLEM, "plan", "%s", line);
        advise("Correct that, or write a new plan with weft place.");
    } else {
        report(VERDICT_OK, "plan", "%s", setting_text(SETTING_PLAN));
    }
}

void check_devices(bool has_compiler)
{
    const char *setting = setting_text(SETTING_DEVICES);
    bool has_defaults = !setting || strcmp(setting, "auto") == 0;
    char *list = strdup(has_defaults ? "cuda,cpu" : setting);
    int count = 0;
    for (char *rest = list, *entry; (entry = device_list_take(&rest)); count++) {
        /* By itself it would take the default devices instead of the others in the list. */
        if (strcmp(entry, "auto") == 0)
            report(VERDICT_NOTE, "device", "auto: its members are the other devices here");
        else
            check_entry(entry, !has_defaults, has_compiler);
    }
    if (has_defaults && (setting || setting_text(SETTING_PLAN)))
        check_entry("auto", true, has_compiler);
    check_plan();
    if (!count) {
        report(VERDICT_PROBLEM, "device", "WEFT_DEVICES names no device");
        advise_on("", "");
    }
    free(list);
}
