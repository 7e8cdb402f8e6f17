/* Fuzzes the framing of SPIR-V, its specialisation constants and its rewriting. */
#include "formats/spirv.h"
#include "input.h"

#include <byteswap.h>

#define INSTRUCTION(opcode, ...) (COUNT_OF(((uint32_t[]){__VA_ARGS__})) + 1) << 16 | (opcode), __VA_ARGS__

enum { SPEC_IDS = 3 };

static void set_up(void)
{
    // clang-format off
    uint32_t words[] = {
        0x07230203, 0x10000, 0, 9, 0,
        INSTRUCTION(14, 2, 2),                                          /* OpMemoryModel */
        INSTRUCTION(71, 3, 1, 0), INSTRUCTION(71, 4, 1, 1),             /* OpDecorate with a SpecId */
        INSTRUCTION(5632, 3, 5635, 0),                                  /* OpDecorateString */
        INSTRUCTION(20, 1), INSTRUCTION(21, 2, 64, 0),                  /* OpTypeBool, OpTypeInt */
        INSTRUCTION(48, 1, 3), INSTRUCTION(50, 2, 4, 7, 0),             /* OpSpecConstantTrue, OpSpecConstant */
        INSTRUCTION(46, 1, 5), INSTRUCTION(46, 2, 6),                   /* OpConstantNull */
        INSTRUCTION(54, 1, 7, 0, 8),                                    /* OpFunction */
    };
    // clang-format on
    save_seed(NO_CHOICE, (struct span){(char *)words, sizeof words});
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = bswap_32(words[i]);
    save_seed(NO_CHOICE, (struct span){(char *)words, sizeof words});
}

static void use_module(struct bytes *module)
{
    for (uint32_t id = 0; id < SPEC_IDS; id++) {
        size_t size = spirv_constant_size(module, id);
        require(size < module->size);
        void *value = calloc(1, size);
        if (size)
            spirv_set_constant(module, id, value);
        free(value);
    }
    struct bytes simpler = {0};
    spirv_simplify(module, &simpler);
    require(!spirv_prepare(module) && !spirv_prepare(&simpler));
    bytes_free(&simpler);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes module = {duplicate_bytes(data, size), size};
    if (!spirv_prepare(&module))
        use_module(&module);
    bytes_free(&module);
    return 0;
}
