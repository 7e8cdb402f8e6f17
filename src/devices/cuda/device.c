/* The CUDA back end: its devices, opening one at its first context, and losing them all to a fault or a fork. */
#include "devices/cuda/cuda.h"
#include "devices/cuda/program.h"
#include "util/log.h"
#include "util/thread.h"

#include <signal.h>
#include <stdlib.h>

_Static_assert(sizeof(struct work) <= sizeof((struct command *)0)->device_state, "the work must fit the command");

static struct card *cards;

static pthread_mutex_t opening_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool has_driver; /* this process has loaded it, and calls or has called cuInit */

static void lose_all(void)
{
    for (struct card *card = cards; card; card = card->next)
        domain_lose(&card->domain);
}

void cuda_lose_cards(cu_result cause)
{
    if (!cards->domain.is_lost)
        log_message(LOG_ERROR, "the cuda devices are lost until the process ends: %s", cuda_error_text(cause));
    lose_all();
}

void card_notice_fault(struct card *card)
{
    /* After a fault every call fails, also one that asks for nothing. */
    cu_result health = cuda.cuStreamQuery(card->set_up_stream);
    if (health != CU_SUCCESS && health != CU_NOT_READY)
        cuda_lose_cards(health);
}

cl_int card_check(struct card *card, cu_result result, const char *action)
{
    if (result == CU_SUCCESS)
        return CL_SUCCESS;
    card_notice_fault(card);
    return FAIL(CL_OUT_OF_RESOURCES, "%s cannot %s: %s", card->facts.name, action, cuda_error_text(result));
}

/* CUDA does not survive a fork. A child of a process that has only listed the cards may open them. */
static void after_fork_in_child(void)
{
    pthread_mutex_init(&opening_lock, NULL);
    cuda_forget_other_threads();
    if (has_driver)
        lose_all();
}

/* By its UUID, since the application may have changed CUDA_VISIBLE_DEVICES after the cards were listed. */
static cu_result find_card(const struct card *card, int *device)
{
    int count = 0;
    CU_TRY(cuda.cuDeviceGetCount(&count));
    for (int i = 0; i < count; i++) {
        uint8_t uuid[sizeof card->facts.uuid];
        CU_TRY(cuda.cuDeviceGet(device, i));
        CU_TRY(cuda.cuDeviceGetUuid(uuid, *device));
        if (memcmp(uuid, card->facts.uuid, sizeof uuid) == 0)
            return CU_SUCCESS;
    }
    return CU_NO_DEVICE;
}

static cu_result create_streams(struct card *card)
{
    for (int i = 0; i < LANE_COUNT; i++)
        CU_TRY(cuda.cuStreamCreate(&card->lanes[i].stream, CU_STREAM_NON_BLOCKING));
    return cuda.cuStreamCreate(&card->set_up_stream, CU_STREAM_NON_BLOCKING);
}

/* Not the card's primary context: the application may reset that one, or wait for all of its streams. */
static cu_result create_context(struct card *card)
{
    int device = 0;
    CU_TRY(cuda.cuInit(0));
    CU_TRY(find_card(card, &device));
    CU_TRY(cuda.cuCtxCreate(&card->context, 0, device));
    int capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuda.cuThreadExchangeStreamCaptureMode(&capture_mode);
    cu_result result = create_streams(card);
    cuda.cuThreadExchangeStreamCaptureMode(&capture_mode);
    cuda.cuCtxPopCurrent(&(cu_context){NULL});
    cuda_guard_exit();
    if (result != CU_SUCCESS) {
        cuda.cuCtxDestroy(card->context);
        card->context = NULL;
    }
    return result;
}

static cl_int open_card(struct card *card)
{
    const char *problem = has_driver ? NULL : cuda_load_driver();
    REQUIRE(!problem, CL_DEVICE_NOT_AVAILABLE, "cannot load NVIDIA's driver: %s", problem);
    has_driver = true;
    cu_result result = card->context ? CU_SUCCESS : create_context(card);
    REQUIRE(result == CU_SUCCESS, result == CU_OUT_OF_MEMORY ? CL_OUT_OF_RESOURCES : CL_DEVICE_NOT_AVAILABLE,
            "cannot open %s: %s", card->facts.name, cuda_error_text(result));
    if (!card->bulk && !(card->bulk = bulk_create()))
        return OUT_OF_MEMORY();
    REQUIRE(card_start_watcher(card), CL_OUT_OF_RESOURCES, "cannot start a thread");
    card->is_open = true;
    return CL_SUCCESS;
}

static cl_int open_device(cl_device_id device)
{
    struct card *card = device->state;
    REQUIRE(!card->domain.is_lost, CL_DEVICE_NOT_AVAILABLE,
            "CUDA cannot be used after a kernel's fault, nor in a child that was forked after its first use");
    /* The driver's threads inherit the mask, and must not take the application's signals. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_mutex_lock(&opening_lock);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    cl_int code = card->is_open ? CL_SUCCESS : open_card(card);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_mutex_unlock(&opening_lock);
    return code;
}

static void init_card(struct card *card, const struct card_facts *facts)
{
    memset(card, 0, sizeof *card);
    card->domain.functions = &cuda_memory_functions;
    card->domain.abilities = DOMAIN_BOXES | DOMAIN_FILLS | DOMAIN_BOX_FILLS;
    card->facts = *facts;
    mutex_init(&card->lock);
    mutex_init(&card->memory_lock);
    pthread_mutex_init(&card->freeing_lock, NULL);
    pthread_cond_init(&card->stirred, NULL);
    list_init(&card->arrivals);
    list_init(&card->ended);
    list_init(&card->spares);
    list_init(&card->pinned);
    list_init(&card->managed);
    list_init(&card->textures);
    for (struct lane *lane = card->lanes; lane < card->lanes + LANE_COUNT; lane++) {
        lane->card = card;
        list_init(&lane->queued);
        list_init(&lane->running);
    }
}

static bool add_card(const struct card_facts *facts)
{
    uint32_t architecture = card_architecture(facts);
    if (architecture < PTX_OLDEST_ARCHITECTURE || facts->driver_version < PTX_OLDEST_DRIVER ||
        !facts->attributes[CU_UNIFIED_ADDRESSING]) {
        log_message(LOG_INFO, "leaving out %s: Weft needs sm_%d and a driver for CUDA %d.%d", facts->name,
                    PTX_OLDEST_ARCHITECTURE, PTX_OLDEST_DRIVER / 1000, PTX_OLDEST_DRIVER % 1000 / 10);
        return true;
    }
    struct card *card = aligned_alloc(_Alignof(struct card), sizeof *card);
    cl_device_id device = card ? platform_add_device(&cuda_backend) : NULL;
    if (!device) {
        free(card);
        return false;
    }
    init_card(card, facts);
    if (!cards)
        pthread_atfork(NULL, NULL, after_fork_in_child);
    card->next = cards;
    device->state = cards = card;
    device->domain = &card->domain;
    if (!cuda_describe(facts, device))
        domain_lose(&card->domain);
    log_message(LOG_INFO, "%s: sm_%u, CUDA %d.%d", facts->name, architecture, facts->driver_version / 1000,
                facts->driver_version % 1000 / 10);
    return true;
}

static bool discover(const char *argument)
{
    if (argument && (!*argument || argument[strspn(argument, "0123456789")]))
        return false;
    size_t first = argument ? strtoul(argument, NULL, 10) : 0;
    struct bytes found = {0};
    size_t count = cuda_survey(&found);
    bool is_valid = !argument || first < count;
    for (size_t i = first; is_valid && i < (argument ? first + 1 : count); i++) {
        struct card_facts facts;
        memcpy(&facts, found.data + i * sizeof facts, sizeof facts);
        is_valid = add_card(&facts);
    }
    bytes_free(&found);
    return is_valid;
}

const struct backend cuda_backend = {
    .name = "cuda",
    .discover = discover,
    .open = open_device,
    .load_program = cuda_load_program,
    .unload_program = cuda_unload_program,
    .find_kernel = cuda_find_kernel,
    .choose_local_size = cuda_choose_local_size,
    .prepare = cuda_prepare_launch,
    .submit = cuda_submit,
    .wait_for_room = cuda_finish_streamed,
    .flush = cuda_flush,
    .help = cuda_help,
};
