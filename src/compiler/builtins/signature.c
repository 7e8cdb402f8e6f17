/* Reads the part of the Itanium C++ mangling that OpenCL's built-ins use. */
#include "compiler/builtins/signature.h"

#include "util/arithmetic.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

enum { MAX_TYPE_NAME_BYTES = 32, MAX_TYPE_DEPTH = 6 };

struct parser {
    const char *rest;
    /* The compound types so far, which `S_`, `S0_`, `S1_` and so on repeat. */
    struct parameter seen[MAX_PARAMETERS * (MAX_TYPE_DEPTH + 1)];
    unsigned seen_count;
};

bool skip_prefix(const char **text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (strncmp(*text, prefix, length) != 0)
        return false;
    *text += length;
    return true;
}

static unsigned parse_number(struct parser *parser)
{
    unsigned number = 0;
    while (isdigit((unsigned char)*parser->rest) && number < 1000)
        number = number * 10 + (unsigned)(*parser->rest++ - '0');
    return number;
}

static bool parse_name(struct parser *parser, size_t limit, struct span *name)
{
    size_t size = parse_number(parser);
    if (size == 0 || size >= limit || strnlen(parser->rest, size) < size)
        return false;
    *name = (struct span){parser->rest, size};
    parser->rest += size;
    return true;
}

static bool parse_scalar(struct parser *parser, struct parameter *type)
{
    *type = (struct parameter){.element = ELEMENT_HALF, .width = 1};
    if (skip_prefix(&parser->rest, "Dh"))
        return true;
    if (!*parser->rest || !strchr("vbachstijlmfd", *parser->rest))
        return false;
    type->element = *parser->rest++;
    if (type->element == 'a')
        type->element = 'c';
    return true;
}

static bool parse_repeat(struct parser *parser, struct parameter *type)
{
    unsigned index = *parser->rest == '_' ? 0 : parse_number(parser) + 1;
    if (!skip_prefix(&parser->rest, "_") || index >= parser->seen_count)
        return false;
    *type = parser->seen[index];
    return true;
}

static bool parse_vector(struct parser *parser, struct parameter *type)
{
    unsigned width = parse_number(parser);
    if (!skip_prefix(&parser->rest, "_") || !parse_scalar(parser, type))
        return false;
    type->width = width;
    return width >= 2 && width <= MAX_WIDTH && (width == 3 || is_power_of_two(width));
}

/* The qualifiers of a type count as one layer. */
static bool parse_qualifiers(struct parser *parser, unsigned *space)
{
    const char *start = parser->rest;
    if (skip_prefix(&parser->rest, "U3AS") && *parser->rest >= '0' && *parser->rest <= '0' + SPACE_GENERIC)
        *space = (unsigned)(*parser->rest++ - '0');
    parser->rest += strspn(parser->rest, "rVK");
    return parser->rest != start;
}

/* NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_TYPE_DEPTH */
static bool parse_type(struct parser *parser, unsigned depth, struct parameter *type)
{
    unsigned space = 0;
    if (depth == MAX_TYPE_DEPTH)
        return false;
    if (skip_prefix(&parser->rest, "S"))
        return parse_repeat(parser, type);

    if (skip_prefix(&parser->rest, "P")) {
        const char *pointee = parser->rest;
        if (!parse_type(parser, depth + 1, type) || type->pointer)
            return false;
        /* Clang counts `private` as a layer, though it writes nothing for it. */
        if (!strchr("SrVK", *pointee) && !skip_prefix(&pointee, "U3AS"))
            parser->seen[parser->seen_count++] = *type;
        type->pointer = true;
    } else if (parse_qualifiers(parser, &space)) {
        if (!parse_type(parser, depth + 1, type) || type->pointer)
            return false;
        type->space = space;
    } else if (skip_prefix(&parser->rest, "U7_Atomic")) {
        if (!parse_scalar(parser, type))
            return false;
    } else if (skip_prefix(&parser->rest, "Dv")) {
        if (!parse_vector(parser, type))
            return false;
    } else if (skip_prefix(&parser->rest, "12memory_order") || skip_prefix(&parser->rest, "12memory_scope")) {
        *type = (struct parameter){.element = 'i', .width = 1};
    } else if (isdigit((unsigned char)*parser->rest)) {
        *type = (struct parameter){.element = ELEMENT_NAMED, .width = 1};
        if (!parse_name(parser, MAX_TYPE_NAME_BYTES, &type->name))
            return false;
    } else {
        return parse_scalar(parser, type);
    }
    parser->seen[parser->seen_count++] = *type;
    return true;
}

bool signature_parse(const char *symbol, struct signature *signature)
{
    struct parser parser = {.rest = symbol};
    struct span name;
    *signature = (struct signature){0};
    if (!skip_prefix(&parser.rest, "_Z") || !parse_name(&parser, MAX_NAME_BYTES, &name))
        return false;
    memcpy(signature->name, name.data, name.size);
    if (strcmp(parser.rest, "v") == 0)
        return true;
    do {
        if (signature->count == MAX_PARAMETERS || !parse_type(&parser, 0, &signature->parameters[signature->count]))
            return false;
        signature->count++;
    } while (*parser.rest);
    return true;
}

_Static_assert(MAX_NAME_BYTES + MAX_PARAMETERS * (MAX_TYPE_NAME_BYTES + sizeof ".p416") < MAX_KEY_BYTES,
               "every signature has a key");

struct key signature_key(const struct signature *signature)
{
    struct key key;
    char *end = stpcpy(key.text, signature->name);
    if (signature->count == 0)
        end = stpcpy(end, ".v");
    for (unsigned i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        *end++ = '.';
        if (parameter->pointer) {
            *end++ = 'p';
            *end++ = (char)('0' + parameter->space);
        }
        if (parameter->element == ELEMENT_NAMED)
            end = mempcpy(end, parameter->name.data, parameter->name.size);
        else
            *end++ = parameter->element;
        if (parameter->width > 1)
            end += snprintf(end, sizeof "16", "%u", parameter->width);
    }
    *end = '\0';
    return key;
}

struct key symbol_key(const char *symbol)
{
    struct signature signature;
    if (signature_parse(symbol, &signature))
        return signature_key(&signature);
    struct key key;
    (void)snprintf(key.text, sizeof key.text, "%s", symbol);
    return key;
}
