/* weft-cuda-probe describes the NVIDIA cards to the library, so that listing devices does not initialise CUDA in the
 * application. It sends one message on its standard input: a `struct card_facts` for each card, or why it cannot. */
#include "devices/cuda/driver.h"
#include "formats/compile_request.h"

#include <stdio.h>
#include <unistd.h>

static cu_result describe_cards(struct bytes *cards)
{
    cu_result result = cuda.cuInit(0);
    if (result != CU_SUCCESS)
        return result == CU_NO_DEVICE ? CU_SUCCESS : result;
    int count = 0;
    CU_TRY(cuda.cuDeviceGetCount(&count));
    for (int i = 0; i < count; i++) {
        struct card_facts facts;
        CU_TRY(cuda_read_facts(i, &facts));
        bytes_append(cards, &facts, sizeof facts);
    }
    return cards->failed ? CU_OUT_OF_MEMORY : CU_SUCCESS;
}

int main(void)
{
    struct bytes cards = {0};
    const char *problem = cuda_load_driver();
    cu_result result = problem ? CU_SUCCESS : describe_cards(&cards);
    if (result != CU_SUCCESS)
        problem = cuda_error_text(result);
    bool sent = problem ? message_send(STDIN_FILENO, MESSAGE_FATAL, string_span(problem))
                        : message_send(STDIN_FILENO, MESSAGE_REPLY, bytes_span(&cards));
    bytes_free(&cards);
    if (!sent)
        (void)fputs("weft-cuda-probe is run by libweft.so; `weft devices` lists the cards\n", stderr);
    return !sent;
}
