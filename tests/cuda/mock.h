/* A stand-in for NVIDIA's libcuda, on which the CUDA device is tested without a card.
 *
 * It is as unforgiving as the documentation allows. Streams advance only when asked, a little and in any order. The
 * host cannot follow a pointer into the card's memory, nor the card one into memory that is not pinned. A misuse of
 * the API aborts. These variables steer it:
 *
 *   CUDA_VISIBLE_DEVICES   it has as many cards as this has digits; two if unset
 *   MOCK_CUDA_MIB          the memory of all cards together
 *   MOCK_CUDA_FAIL         FUNCTION:N makes that function fail from its Nth call on
 *
 * Kernels and modules need a MiB of the cards' memory to be free. Freeing and unpinning wait for every stream. */
#pragma once

#include "devices/cuda/driver.h"

#include <pthread.h>
#include <stdatomic.h>

#define X(name, suffix, parameters) __attribute__((visibility("default"))) cu_result name##suffix parameters;
CUDA_FUNCTIONS(X)
#undef X

enum { MOCK_ILLEGAL_ADDRESS = 700, MOCK_CAPTURE_UNSUPPORTED = 900, MOCK_INJECTED = 999 };

/* Tests set these: no stream advances; the application is capturing a graph, in the global mode. */
__attribute__((visibility("default"))) extern atomic_bool mock_is_held, mock_is_capturing;
/* How many threads wait for the streams in order to free or to unpin. */
__attribute__((visibility("default"))) extern atomic_int mock_waiting_threads;
/* Of the cards' own memory. */
__attribute__((visibility("default"))) size_t mock_allocated_bytes(void);

/* Everything is under one lock, which these take for the rest of a function of the API. */
#define BEGIN_CALL_WITH(needs_context) \
    __attribute__((cleanup(mock_end_call))) cu_result call_result = mock_begin_call(__func__, needs_context); \
    CU_TRY(call_result)
#define BEGIN_CALL() BEGIN_CALL_WITH(true)

cu_result mock_begin_call(const char *function, bool needs_context);
void mock_end_call(const cu_result *result);
void mock_require(bool condition, const char *what);
/* Where the card finds `size` bytes. After a bad address it is NULL, and every call fails. */
char *mock_reach(cu_address address, size_t size);
cu_result mock_fault(void);
cu_result mock_check_room_for_code(void);
/* Lets other threads in for a moment. */
void mock_pause(void);
/* Returns once all that is queued has run, or after a fault. */
cu_result mock_drain_streams(void);
