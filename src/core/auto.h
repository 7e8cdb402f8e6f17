/* The `auto` device, which runs nothing itself. Its programs are built by Weft's compiler, for what all its members
 * have. Each launch is prepared for one member and carries that in `command->device`; coherence does the rest. */
#pragma once

#include "core/backend.h"
#include "core/program.h"
#include "util/assignment.h"

enum { MAX_MEMBERS = ASSIGNMENT_MAX_DEVICES, CPU_MEMBER = 0, SIZE_CLASSES = 33 };

/* A bit for each member. */
typedef uint32_t member_set;

extern const struct backend auto_backend;

/* auto_device.c */

/* Once discovery has found the devices from `first` up to `past` for it. The first CPU among them is CPU_MEMBER. */
bool auto_adopt(cl_device_id device, const cl_device_id *first, const cl_device_id *past);
/* Gives an enqueued command of an `auto` queue its device. Needs the graph_lock. */
void auto_assign(struct command *command);

/* auto_plan.c */

/* Only the first call does anything. */
void auto_read_plan(void);
/* Whether the plan has an entry for the kernel. If so, `*member` is that device, or the CPU if it is absent. */
bool auto_planned_member(cl_device_id device, const char *kernel, unsigned *member);
/* The member that the plan gives every kernel, or else the CPU. */
cl_device_id auto_sole_planned_member(cl_context context, cl_device_id device);

/* auto_launch.c */

cl_int auto_load_program(cl_device_id device, struct executable *executable, void **loaded);
void auto_unload_program(void *loaded);
void *auto_find_kernel(void *loaded_program, size_t index);
void auto_choose_local_size(cl_device_id device, void *loaded_kernel, struct kernel_launch *geometry);
/* As kernel_make_command. */
cl_int auto_make_launch(cl_kernel kernel, cl_device_id device, const struct kernel_launch *geometry,
                        struct command **result);

/* auto_foreign.c */

/* After a build for `device` that has given `executable`. The caller holds no lock. */
void auto_keep_text(cl_program program, cl_device_id device, const char *options, const struct executable *executable);
/* What a foreign member's compiler makes of a program that is built for `device`, or NULL. */
struct executable *auto_build_foreign(cl_program program, cl_device_id device, cl_device_id member);

/* auto_learn.c. A stage is a kernel at one size of launch, within a factor of four; 0 is none. All but the last two
 * need the graph_lock. */

/* What the learner keeps in each kernel. */
struct kernel_stages {
    uint64_t serial; /* never reused */
    uint16_t by_size[SIZE_CLASSES];
};

/* Returns the stage, or 0 when out of memory. `*member` is one of `eligible`, which is not empty. */
unsigned learner_choose(cl_context context, cl_device_id device, struct kernel_stages *kernel, uint64_t items,
                        member_set eligible, unsigned *member);
/* Notes an assigned command's accesses, and has it timed if that is of use. */
void learner_note_command(struct command *command);
/* For a command that `is_measured`, once its times are final. */
void learner_note_times(const struct command *command, cl_int status);
/* Says that the member could not take a launch of the stage. Takes the graph_lock. */
void learner_exclude(cl_context context, unsigned stage, unsigned member);
void learner_destroy(struct learner *learner);
