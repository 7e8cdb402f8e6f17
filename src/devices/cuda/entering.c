/* Entering and leaving the driver, and keeping threads out of it while the process exits.
 *
 * The driver takes itself apart in exit handlers, and crashes if another thread is in it then. So a handler of ours
 * runs first, waits for those threads and holds back the next. The application's own handlers may come after ours and
 * still use OpenCL, which lets everyone in again. */
#include "devices/cuda/card.h"

#include <stdlib.h>
#include <time.h>

enum {
    /* Parts of the driver load late and add handlers that run before the older ones. */
    MOST_HANDLERS = 64,
    MILLISECONDS_TO_LEAVE = 20000,
    /* Longer than the driver's handlers take. Not for ever: the thread may hold a lock that a later handler wants. */
    MILLISECONDS_HELD_BACK = 3000,
};

static atomic_uint threads_inside;
static atomic_bool is_closed;
static _Thread_local unsigned depth;
static _Thread_local bool is_exiting;
static _Thread_local int capture_mode; /* the thread's own, while it is inside */

static void pause_a_millisecond(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void close_driver(void)
{
    is_closed = is_exiting = true;
    for (int i = 0; i < MILLISECONDS_TO_LEAVE && threads_inside > (depth > 0); i++)
        pause_a_millisecond();
}

void cuda_guard_exit(void)
{
    static atomic_uint handlers;
    if (handlers < MOST_HANDLERS && atexit(close_driver) == 0)
        handlers++;
}

void cuda_note_use(void)
{
    if (is_closed && is_exiting)
        is_closed = false;
}

void cuda_forget_other_threads(void)
{
    threads_inside = 0;
}

static void come_inside(void)
{
    cuda_note_use();
    threads_inside++;
    for (int i = 0; i < MILLISECONDS_HELD_BACK && is_closed; i++) {
        threads_inside--;
        pause_a_millisecond();
        threads_inside++;
    }
    /* Else, while the application captures a CUDA graph in any thread, polling and allocating fail and spoil it. */
    capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    cuda.cuThreadExchangeStreamCaptureMode(&capture_mode);
}

static void step_outside(void)
{
    if (--depth)
        return;
    cuda.cuThreadExchangeStreamCaptureMode(&capture_mode);
    threads_inside--;
}

bool card_enter(struct card *card)
{
    if (card->domain.is_lost)
        return false;
    if (depth++ == 0)
        come_inside();
    cu_result result = cuda.cuCtxPushCurrent(card->context);
    if (result == CU_SUCCESS)
        return true;
    step_outside();
    cuda_lose_cards(result);
    return false;
}

void card_leave(void)
{
    cuda.cuCtxPopCurrent(&(cu_context){NULL});
    step_outside();
}
