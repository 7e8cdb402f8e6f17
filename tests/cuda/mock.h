/* A stand-in for NVIDIA's libcuda, on which the CUDA device is tested without a card.
 *
 * It is as unforgiving as the documentation allows. Streams advance only when asked, a little and in any order. The
 * host cannot follow a pointer into the card's memory, nor the card one into memory that is not pinned. A misuse of
 * the API aborts. These variables steer it:
 *
 *   CUDA_VISIBLE_DEVICES   it has as many cards as this has digits; two if unset
 *   MOCK_CUDA_MIB          the memory of all cards together
 *   MOCK_CUDA_FAIL         FUNCTION:N makes that function fail from its Nth call on */
#pragma once

#include "devices/cuda/driver.h"

#include <pthread.h>

#define X(name, suffix, parameters) __attribute__((visibility("default"))) cu_result name##suffix parameters;
CUDA_FUNCTIONS(X)
#undef X

enum { MOCK_ILLEGAL_ADDRESS = 700, MOCK_INJECTED = 999 };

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
