/* The environment variables that Weft reads. docs/settings.md describes each for users. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* X(name after WEFT_, choices, least number, greatest number, summary). A setting is one of its `choices`, which are
 * separated by '|'; else a number, if the greatest is not 0; else any text. */
#define SETTINGS(X) \
    X(DEVICES, NULL, 0, 0, "the devices to offer, separated by commas") \
    X(PLAN, NULL, 0, 0, "the file that says where the auto device runs each kernel") \
    X(DEVICE_MIB, NULL, 1, 1 << 24, "the most memory that buffers take on each device with memory of its own") \
    X(CACHE_DIR, NULL, 0, 0, "the folder for compiled programs") \
    X(CACHE_MIB, NULL, 0, 1 << 24, "the size that the cache is trimmed to; 0 turns it off") \
    X(SOURCE_MIB, NULL, 1, 1024, "the size of a program's source, with its includes and macros expanded") \
    X(COMPILE_SECONDS, NULL, 1, 1 << 24, "the time that one build or one kernel's code may take") \
    X(COMPILE_MIB, NULL, 1, 1 << 24, "the memory that a compiler process may use") \
    X(COMPILE_STACK_MIB, NULL, 16, 1 << 16, "the stack of a compiler process, which limits how deeply source nests") \
    X(CPU_THREADS, NULL, 1, 1024, "the number of threads that run kernels") \
    X(CPU_LEVEL, "x86-64|x86-64-v2|x86-64-v3|x86-64-v4", 0, 0, "a ceiling on the instruction set") \
    X(CPU_LANES, "1|4|8|16|32", 0, 0, "the work-items that one step of a kernel runs") \
    X(CUDA_DRIVER, NULL, 0, 0, "the path of NVIDIA's libcuda.so.1, if the system would not find it") \
    X(KEY_FILE, NULL, 0, 0, "the key that a server and its clients share") \
    X(REMOTE_PLAIN, "0|1", 0, 0, "1 drops encryption with servers that run with --plain") \
    X(REMOTE_GRACE_SECONDS, NULL, 0, 3600, "the time in which a broken connection may resume") \
    X(HOT, "auto|now|never", 0, 0, "when a kernel is compiled again for its launches' sizes and arguments") \
    X(VECTORIZE, "0|1", 0, 0, "0 runs one work-item at a time") \
    X(TRACE, NULL, 0, 0, "set by weft profile and weft place: the folder for the records of a run") \
    X(CHECK, NULL, 0, 0, "set by weft check: the file for the findings of a run") \
    X(LOG, "none|error|info|debug", 0, 0, "what to print on standard error")

enum setting {
#define X(name, ...) SETTING_##name,
    SETTINGS(X)
#undef X
        SETTING_COUNT
};

/* In the order of WEFT_HOT's choices. */
enum hot_policy { HOT_WHEN_WARM, HOT_NOW, HOT_NEVER };

struct setting_description {
    const char *name, *choices;
    uint64_t least, greatest;
    const char *summary;
};

extern const struct setting_description setting_descriptions[SETTING_COUNT];

/* Both treat a value that cannot be used as unset, after one line on standard error. */

/* NULL if unset or empty. */
const char *setting_text(enum setting setting);
/* The number, or the position of the choice, from 0. */
uint64_t setting_number(enum setting setting, uint64_t if_unset);

/* Finds `text` among `choices`, which are separated by "|". */
bool parse_choice(const char *choices, const char *text, uint64_t *position);
