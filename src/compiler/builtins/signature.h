/* A built-in's name and parameter types, as read from its mangled name. */
#pragma once

#include "compiler/spaces.h"
#include "util/bytes.h"

enum { MAX_PARAMETERS = 10, MAX_WIDTH = 16, MAX_NAME_BYTES = 64, MAX_KEY_BYTES = 512 };

/* Elements are known by their letters in the Itanium ABI, except for these. */
enum { ELEMENT_HALF = 'H', ELEMENT_NAMED = 'N' };

struct parameter {
    char element;
    struct span name; /* of an image, a sampler or an event; it points into the symbol */
    unsigned width;   /* 1 for a scalar */
    bool pointer;     /* to what the fields above describe */
    unsigned space;
};

struct signature {
    char name[MAX_NAME_BYTES];
    unsigned count;
    struct parameter parameters[MAX_PARAMETERS];
};

/* The name of a function in the library, such as `frexp.f4.p1i4`. It leaves out what Clang and the SPIR-V translator
 * mangle differently: `const`, `volatile`, `_Atomic`, and whether a memory order or scope is an `int`. */
struct key {
    char text[MAX_KEY_BYTES];
};

/* Fails on a symbol that is not mangled, or has a type that no built-in takes. */
bool signature_parse(const char *symbol, struct signature *signature);
struct key signature_key(const struct signature *signature);
/* The symbol itself, if it has no signature. */
struct key symbol_key(const char *symbol);

/* Moves `text` past `prefix`, if that is how it begins. */
bool skip_prefix(const char **text, const char *prefix);
