/* Fuzzes program binaries, from clCreateProgramWithBinary up to the loading of their machine code. The first byte says
 * what the rest is: a binary as it stands, one without its checksum, or only the block of its kernels. */
#include "program.h"

enum { WHOLE, UNSEALED, KERNELS, CHOICES };

static cl_uint use_binary(unsigned choice, struct span contents)
{
    struct bytes binary = {0};
    if (choice == KERNELS)
        write_binary(&binary, contents, (struct span){0});
    else
        bytes_append(&binary, contents.data, contents.size);
    if (choice == UNSEALED)
        checksum_append(&binary);
    cl_program program = clCreateProgramWithBinary(application.context, 1, &application.device, &binary.size,
                                                   (const unsigned char **)&binary.data, NULL, NULL);
    bytes_free(&binary);
    return program ? use_program(program) : 0;
}

static void save_valid_seed(unsigned choice, struct bytes *contents)
{
    require(use_binary(choice, bytes_span(contents)) == 1);
    save_written_seed((int)choice, contents);
}

static void set_up(void)
{
    setenv("WEFT_CACHE_MIB", "0", 1);
    open_application();
    struct bytes seed = {0};
    for (int has_more = 0; has_more < 2; has_more++) {
        write_sample_binary(&seed, has_more);
        save_valid_seed(UNSEALED, &seed);
        write_sample_kernels(&seed, has_more);
        save_valid_seed(KERNELS, &seed);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    begin_input(data, size);
    unsigned choice = next_byte() % CHOICES;
    use_binary(choice, next_span(size));
    return 0;
}
