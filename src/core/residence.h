/* The records behind coherence.h: where each memory object has copies, and what is on its way to them. All of them are
 * under the context's graph_lock. coherence.c decides, residence.c allocates and evicts, and moves.c transfers. */
#pragma once

#include "core/domain.h"
#include "core/extents.h"

/* A range that an unfinished transfer writes, in a list whose newest is last. */
struct flight {
    struct list link;
    uintptr_t start, end;
    uintptr_t reach; /* no earlier flight of the list ends later, so a search from the newest can stop here */
    struct command *command;
};

/* A domain as one context uses it. */
struct domain_share {
    struct domain *domain; /* NULL for the host's */
    cl_device_id device;   /* one that works in it; the host's may have none */
    struct list copies;    /* of roots; the one that was used longest ago is first */
    struct list starved;   /* the `tracking` of commands that wait for room */
    struct list downloads; /* flights, by host address */
    uint64_t moved_bytes;
};

struct coherence {
    uint64_t capacity_bytes; /* a ceiling on each domain's, or 0 */
    bool has_image_objects;
    unsigned count;
    struct domain_share shares[];
};

/* What one domain has of a memory object. */
struct copy {
    void *handle; /* an allocation or a view; NULL if there is none, and for the host */
    struct residence *residence;
    struct list link; /* in its share's `copies`, or in its root's `views` */

    /* Only of a root. */
    struct list views;    /* oldest first */
    struct list arrivals; /* flights of moves, by offset */
    size_t users;         /* commands that need the allocation to stay */
    bool is_leaving;      /* its bytes are on their way to the host, to make room */
    bool cannot_leave;    /* that has failed, and no command has been refused for it since */
    bool asked_to_pin, is_pinned;
};

struct residence {
    cl_mem memory;

    /* Only of a root. */
    struct extents extents;
    size_t size;   /* without the padding after an image's last row, which the application may not own */
    bool is_whole; /* an image that only ever moves in one piece */
    size_t open_maps;
    bool has_left_for_application; /* an eviction has gone to its memory, under CL_MEM_USE_HOST_PTR */
    bool is_abandoned;             /* its last release has begun */

    struct copy copies[]; /* one for each share */
};

/* An access, in terms of its root. */
struct use {
    struct residence *root;
    size_t start, end;
    unsigned mode, domain;
};

struct tracking {
    struct command *command;
    struct list starved_link, doomed_link;
    struct flight arrival, download;
    bool is_move;       /* then it has two uses: the destination, and the source */
    bool is_given_up;   /* a move that has failed or will; the extents no longer count on it */
    bool has_room;      /* it counts among the `users` of its copies */
    bool has_committed; /* the extents show its writes */
    size_t count;
    struct use uses[]; /* one for each access */
};

static inline struct coherence *coherence_of(const struct command *command)
{
    return command->event.context->coherence;
}

/* residence.c */

/* The index of a domain's share. */
unsigned share_of(const struct coherence *coherence, const struct domain *domain);
/* The domains that are not lost. */
domain_set live_domains(const struct coherence *coherence);
/* Makes the record at first use. NULL when out of memory. */
struct residence *residence_of(cl_mem memory);
struct tracking *tracking_create(struct command *command, size_t use_count);
/* Allocates for all of a command's uses and counts it among their users, or for none. With `may_evict`, a lack of room
 * suspends the command where waiting can help, and that is no error. */
cl_int residence_claim(struct command *command, bool may_evict, struct list *ready);
void residence_unclaim(struct tracking *tracking);
/* What a kernel gets for an object whose root is allocated. */
cl_int residence_address(cl_mem memory, unsigned domain, char **address);
void residence_pin(struct residence *root, unsigned domain);

/* moves.c */

/* Starts the moves that make the range valid in the use's domain. No part of it is lost. Returns false when out of
 * memory. */
bool moves_fetch(struct command *cause, struct use use, struct list *ready);
/* Has the command wait for the writers of the range, and for the moves that bring it to the use's domain. */
void moves_await(struct command *command, struct use use);
/* Has a transfer wait for the end of a download that could still change its bytes of the host's memory. */
void moves_guard_host_bytes(struct command *command, unsigned domain);
/* Notes a command that was given to a device, in case that it is a download. */
void moves_note_download(struct command *command, unsigned domain);
void moves_finish(struct tracking *move, cl_int status);
/* Gives up at once on all moves that would pass on what `failed` was to leave. */
void moves_give_up_after(struct command *failed, cl_int status);
