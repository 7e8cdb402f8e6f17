/* Makes the archive of archive.h at build time: pack-builtins ARCHIVE LIBCLC.bc MODULE.ll...
 * Where a module calls `libclc_NAME`, libclc's function NAME joins the archive under that name. The
 * functions of a module named NAME-ptx.ll join it as forms for PTX. */
#include "compiler/builtins/archive.h"
#include "compiler/builtins/signature.h"
#include "compiler/symbol.h"
#include "util/arithmetic.h"

#include <ctype.h>
#include <err.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/Linker.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LIBCLC_PREFIX "libclc_"

struct member {
    struct key key;
    LLVMMemoryBufferRef bitcode;
};

struct packer {
    LLVMContextRef context;
    struct bytes members;   /* struct member */
    LLVMModuleRef imported; /* declares each function that is wanted from libclc, by libclc's key for it */
    const char *prefix;     /* of the members being added */
};

static void set_name(LLVMValueRef value, const char *name)
{
    LLVMSetValueName2(value, name, strlen(name));
}

static bool is_exported(LLVMValueRef function)
{
    return !LLVMIsDeclaration(function) && LLVMGetLinkage(function) == LLVMExternalLinkage;
}

static LLVMMemoryBufferRef read_file(const char *path)
{
    LLVMMemoryBufferRef buffer;
    char *message;
    if (LLVMCreateMemoryBufferWithContentsOfFile(path, &buffer, &message))
        errx(1, "%s: %s", path, message);
    return buffer;
}

/* Functions' bodies are read only when they are linked. */
static LLVMModuleRef open_bitcode(LLVMContextRef context, LLVMMemoryBufferRef bitcode)
{
    LLVMModuleRef module;
    LLVMMemoryBufferRef view =
        LLVMCreateMemoryBufferWithMemoryRange(LLVMGetBufferStart(bitcode), LLVMGetBufferSize(bitcode), "", false);
    if (LLVMGetBitcodeModuleInContext2(context, view, &module))
        errx(1, "cannot read bitcode");
    return module;
}

/* Consumes `module`, and returns its exported functions with all that they use. */
static LLVMModuleRef keep_exported(LLVMModuleRef module)
{
    for (LLVMValueRef global = LLVMGetFirstGlobal(module); global; global = LLVMGetNextGlobal(global))
        LLVMSetLinkage(global, LLVMInternalLinkage);
    LLVMModuleRef kept = LLVMModuleCreateWithNameInContext("", LLVMGetModuleContext(module));
    if (LLVMLinkModules2(kept, module))
        errx(1, "cannot link");
    return kept;
}

/* Leaves out the target and the named metadata, which would be merged into users' programs. LLVM's C interface can
 * neither remove metadata nor move a variable to another address space, hence the edits of text here and below. */
static LLVMModuleRef parse_text(LLVMContextRef context, const char *text)
{
    struct bytes kept = {0};
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1) {
        const char *rest = line;
        if (!(line[0] == '!' && isalpha((unsigned char)line[1])) && !skip_prefix(&rest, "target "))
            bytes_append(&kept, line, (size_t)(end + 1 - line));
    }
    if (kept.failed)
        errx(1, "out of memory");
    LLVMModuleRef module;
    char *message;
    LLVMMemoryBufferRef buffer = LLVMCreateMemoryBufferWithMemoryRange(kept.data, kept.size, "", true);
    if (LLVMParseIRInContext2(context, buffer, &module, &message))
        errx(1, "%s", message);
    LLVMDisposeMemoryBuffer(buffer);
    bytes_free(&kept);
    return module;
}

static void add_member(struct packer *packer, LLVMMemoryBufferRef bitcode, const char *symbol)
{
    LLVMModuleRef module = open_bitcode(packer->context, bitcode);
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function)) {
        if (is_exported(function) && strcmp(symbol_of(function), symbol) != 0)
            LLVMSetLinkage(function, LLVMInternalLinkage);
    }
    module = keep_exported(module);
    struct key key = symbol_key(symbol);
    set_name(LLVMGetNamedFunction(module, symbol), key.text);
    struct member member;
    if (snprintf(member.key.text, sizeof member.key.text, "%s%s", packer->prefix, key.text) >= MAX_KEY_BYTES)
        errx(1, "%s is too long", key.text);
    member.bitcode = LLVMWriteBitcodeToMemoryBuffer(module);
    bytes_append(&packer->members, &member, sizeof member);
    LLVMDisposeModule(module);
}

/* Their `noinline` was only for the library's own compilation. Slow paths keep it. */
static void release_shared_helpers(LLVMModuleRef module)
{
    unsigned cold = LLVMGetEnumAttributeKindForName("cold", strlen("cold"));
    unsigned noinline = LLVMGetEnumAttributeKindForName("noinline", strlen("noinline"));
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function))
        if (!LLVMGetEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, cold))
            LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, noinline);
}

/* Consumes `module`. */
static void add_module(struct packer *packer, LLVMModuleRef module)
{
    release_shared_helpers(module);
    LLVMMemoryBufferRef bitcode = LLVMWriteBitcodeToMemoryBuffer(module);
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function)) {
        struct key own_key = symbol_key(symbol_of(function));
        const char *key = own_key.text;
        if (is_exported(function))
            add_member(packer, bitcode, symbol_of(function));
        else if (LLVMIsDeclaration(function) && skip_prefix(&key, LIBCLC_PREFIX))
            LLVMGetOrInsertFunction(packer->imported, key, strlen(key), LLVMGlobalGetValueType(function));
    }
    LLVMDisposeMemoryBuffer(bitcode);
    LLVMDisposeModule(module);
}

/* The replacement is no longer than what it replaces. */
static void overwrite_all(char *text, const char *old, const char *replacement)
{
    while ((text = strstr(text, old))) {
        memset(text, ' ', strlen(old));
        text = mempcpy(text, replacement, strlen(replacement));
    }
}

static void use_spir_calls(LLVMValueRef function)
{
    LLVMSetFunctionCallConv(function, LLVMSPIRFUNCCallConv);
    for (LLVMUseRef use = LLVMGetFirstUse(function); use; use = LLVMGetNextUse(use))
        LLVMSetInstructionCallConv(LLVMGetUser(use), LLVMSPIRFUNCCallConv);
}

/* LLVM's own would become a call of the C library on a CPU with no such instruction. */
static void use_builtin_fma(LLVMModuleRef module, const char *intrinsic_name, const char *symbol)
{
    LLVMValueRef intrinsic = LLVMGetNamedFunction(module, intrinsic_name);
    if (!intrinsic)
        return;
    LLVMValueRef builtin = LLVMAddFunction(module, symbol, LLVMGlobalGetValueType(intrinsic));
    LLVMReplaceAllUsesWith(intrinsic, builtin);
    use_spir_calls(builtin);
}

/* The wanted functions of libclc, changed from NVPTX's conventions to spir64's. */
static LLVMModuleRef import_libclc(struct packer *packer, const char *path)
{
    static const char *const target_attributes[] = {"target-features", "frame-pointer"};

    LLVMMemoryBufferRef bitcode = read_file(path);
    LLVMModuleRef module = open_bitcode(packer->context, bitcode);
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function)) {
        struct key key = symbol_key(symbol_of(function));
        LLVMValueRef wanted = LLVMGetNamedFunction(packer->imported, key.text);
        if (wanted) {
            char name[sizeof LIBCLC_PREFIX + sizeof key.text];
            (void)snprintf(name, sizeof name, LIBCLC_PREFIX "%s", key.text);
            set_name(function, name);
            LLVMSetLinkage(function, LLVMExternalLinkage);
            LLVMDeleteFunction(wanted);
        } else if (!LLVMIsDeclaration(function)) {
            LLVMSetLinkage(function, LLVMInternalLinkage);
        }
    }
    if (LLVMGetFirstFunction(packer->imported))
        errx(1, "%s lacks %s", path, symbol_of(LLVMGetFirstFunction(packer->imported)));
    module = keep_exported(module);
    LLVMDisposeMemoryBuffer(bitcode);

    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function)) {
        if (!LLVMIsDeclaration(function))
            use_spir_calls(function);
        for (size_t i = 0; i < COUNT_OF(target_attributes); i++)
            LLVMRemoveStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, target_attributes[i],
                                             strlen(target_attributes[i]));
    }
    use_builtin_fma(module, "llvm.fma.f32", "_Z3fmafff");
    use_builtin_fma(module, "llvm.fma.f64", "_Z3fmaddd");
    char *text = LLVMPrintModuleToString(module);
    LLVMDisposeModule(module);
    overwrite_all(text, "addrspace(4)", "addrspace(2)"); /* constant memory */
    overwrite_all(text, "convergent", "nounwind");
    module = parse_text(packer->context, text);
    LLVMDisposeMessage(text);
    return module;
}

static int compare_members(const void *a, const void *b)
{
    return strcmp(((const struct member *)a)->key.text, ((const struct member *)b)->key.text);
}

static void write_archive(const char *path, struct member *members, uint32_t count)
{
    struct bytes index = {0}, keys = {0}, bitcode = {0};
    size_t keys_offset = sizeof(struct archive) + count * sizeof(struct archive_member), keys_size = 0;
    qsort(members, count, sizeof *members, compare_members);
    for (uint32_t i = 0; i < count; i++)
        keys_size += strlen(members[i].key.text) + 1;

    bytes_append(&index, &count, sizeof count);
    for (uint32_t i = 0; i < count; i++) {
        if (i > 0 && compare_members(&members[i - 1], &members[i]) == 0)
            errx(1, "%s is defined twice", members[i].key.text);
        struct archive_member entry = {keys_offset + keys.size, keys_offset + keys_size + bitcode.size,
                                       LLVMGetBufferSize(members[i].bitcode)};
        bytes_append(&index, &entry, sizeof entry);
        bytes_append(&keys, members[i].key.text, strlen(members[i].key.text) + 1);
        bytes_append(&bitcode, LLVMGetBufferStart(members[i].bitcode), entry.bitcode_size);
        LLVMDisposeMemoryBuffer(members[i].bitcode);
    }
    bytes_append(&index, keys.data, keys.size);
    bytes_append(&index, bitcode.data, bitcode.size);
    if (index.failed || keys.failed || bitcode.failed)
        errx(1, "out of memory");

    FILE *file = fopen(path, "wb");
    if (!file || fwrite(index.data, index.size, 1, file) != 1 || fclose(file) != 0)
        err(1, "%s", path);
    bytes_free(&index);
    bytes_free(&keys);
    bytes_free(&bitcode);
}

int main(int argc, char **argv)
{
    if (argc < 4)
        errx(2, "usage: pack-builtins ARCHIVE LIBCLC.bc MODULE.ll...");
    struct packer packer = {.context = LLVMContextCreate()};
    packer.imported = LLVMModuleCreateWithNameInContext("", packer.context);
    for (int i = 3; i < argc; i++) {
        LLVMMemoryBufferRef text = read_file(argv[i]);
        packer.prefix = strstr(argv[i], "-ptx.ll") ? PTX_FORM_PREFIX : "";
        add_module(&packer, parse_text(packer.context, LLVMGetBufferStart(text)));
        LLVMDisposeMemoryBuffer(text);
    }
    packer.prefix = "";
    add_module(&packer, import_libclc(&packer, argv[2]));
    if (packer.members.failed || !packer.members.data)
        errx(1, "out of memory");
    write_archive(argv[1], (struct member *)packer.members.data, packer.members.size / sizeof(struct member));
    bytes_free(&packer.members);
    LLVMContextDispose(packer.context);
    return 0;
}
