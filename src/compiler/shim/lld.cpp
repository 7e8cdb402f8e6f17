/* See lld.h. */
#include <lld/Common/CommonLinkerContext.h>
#include <lld/Common/Driver.h>

extern "C" {
#include "compiler/shim/lld.h"
}

LLD_HAS_DRIVER(elf)

bool lld_link(const char *const *arguments, size_t count, bytes *log)
{
    std::string messages;
    llvm::raw_string_ostream stream(messages);
    bool linked = lld::elf::link({arguments, count}, stream, stream, false, false);
    lld::CommonLinkerContext::destroy();
    llvm::outs().flush();
    bytes_append(log, messages.data(), messages.size());
    return linked;
}
