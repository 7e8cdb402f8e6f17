/* Finds the cards without initialising CUDA in this process: that is slow, and a child forked afterwards could not use
 * it. weft-cuda-probe describes them, and the cache keeps its answer for as long as nothing that decides it changes. */
#include "devices/cuda/card.h"
#include "formats/compile_request.h"
#include "util/file.h"
#include "util/log.h"
#include "util/process.h"
#include "util/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PROBE_MILLISECONDS = 60000, MAX_STATE_FILE_BYTES = 1 << 16 };

static char probe_path[PROGRAM_PATH_BYTES];

__attribute__((constructor)) static void find_probe(void)
{
    process_find_program("weft-cuda-probe", probe_path);
}

/* The last is how Windows lends its cards to Linux. */
static bool may_have_driver(void)
{
    return setting_text(SETTING_CUDA_DRIVER) || access("/proc/driver/nvidia", F_OK) == 0 ||
           access("/dev/nvidiactl", F_OK) == 0 || access("/dev/dxg", F_OK) == 0;
}

static bool append_file(struct bytes *key, const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool was_read = file_read(file, MAX_STATE_FILE_BYTES, key);
    close(file);
    return was_read;
}

/* Containers and batch jobs of one boot may share a cache, and each be allowed other cards. */
static void append_usable_nodes(struct bytes *key)
{
    glob_t nodes = {0};
    if (glob("/dev/nvidia[0-9]*", 0, NULL, &nodes) == 0)
        for (size_t i = 0; i < nodes.gl_pathc; i++)
            if (access(nodes.gl_pathv[i], R_OK | W_OK) == 0)
                bytes_append_string(key, nodes.gl_pathv[i]);
    globfree(&nodes);
}

/* False if this boot cannot be told from others. */
static bool make_key(struct hash *hash)
{
    static const char *const variables[] = {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "NVIDIA_VISIBLE_DEVICES",
                                            "LD_LIBRARY_PATH"};
    struct bytes key = {0};
    bytes_printf(&key, "cuda cards " WEFT_VERSION " %zu", sizeof(struct card_facts));
    bool has_boot = append_file(&key, "/proc/sys/kernel/random/boot_id");
    append_file(&key, "/proc/driver/nvidia/version");
    append_usable_nodes(&key);
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        bytes_append_u32(&key, value != NULL);
        bytes_append_string(&key, value ? value : "");
    }
    const char *driver = setting_text(SETTING_CUDA_DRIVER);
    struct stat status;
    bytes_append_string(&key, driver ? driver : "");
    if (driver && stat(driver, &status) == 0)
        bytes_append(&key, &status.st_mtim, sizeof status.st_mtim);
    *hash = hash_span(bytes_span(&key));
    bool is_whole = has_boot && !key.failed;
    bytes_free(&key);
    return is_whole;
}

static bool answers_in_time(int socket)
{
    int ready;
    do
        ready = poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, PROBE_MILLISECONDS);
    while (ready < 0 && errno == EINTR);
    return ready > 0;
}

static bool ask_probe(struct bytes *cards)
{
    pid_t id = 0;
    int socket = -1, error = process_start(probe_path, &id, &socket);
    if (error) {
        log_message(LOG_INFO, "no cuda devices: cannot run %s: %s", probe_path, strerror(error));
        return false;
    }
    enum message_type type = MESSAGE_FATAL;
    bool is_alive = answers_in_time(socket), answered = is_alive && message_receive(socket, &type, cards);
    close(socket);
    /* One that is stuck in the driver may not even die, so nobody waits for it. */
    if (is_alive)
        process_wait(id);
    else
        kill(id, SIGKILL);
    if (!answered || type != MESSAGE_REPLY)
        log_message(LOG_INFO, "no cuda devices: %s", answered ? cards->data : "weft-cuda-probe gave no answer");
    return answered && type == MESSAGE_REPLY;
}

size_t cuda_survey(struct bytes *cards)
{
    if (!may_have_driver())
        return 0;
    struct hash key;
    bool has_key = make_key(&key);
    if (!has_key || !cache_load(key, cards)) {
        if (!ask_probe(cards))
            return 0;
        if (has_key)
            cache_store(key, bytes_span(cards));
    }
    return cards->size / sizeof(struct card_facts);
}
