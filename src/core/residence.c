/* Allocations and views on devices, and making room for them. See residence.h. */
#include "core/residence.h"

#include "core/coherence.h"
#include "core/error.h"
#include "core/graph.h"
#include "formats/image.h"
#include "util/log.h"

#include <stdlib.h>

unsigned share_of(const struct coherence *coherence, const struct domain *domain)
{
    unsigned index = coherence->count - 1;
    while (index && coherence->shares[index].domain != domain)
        index--;
    return index;
}

domain_set live_domains(const struct coherence *coherence)
{
    domain_set live = domain_bit(HOST_DOMAIN);
    for (unsigned i = 1; i < coherence->count; i++)
        if (!coherence->shares[i].domain->is_lost)
            live |= domain_bit(i);
    return live;
}

static bool describe_root(struct residence *root)
{
    cl_mem memory = root->memory;
    root->size = memory->size;
    if (memory->type != CL_MEM_OBJECT_BUFFER) {
        struct place place = {0};
        struct box box = image_box(memory, &place);
        root->size = box_extent(box, &place);
        root->is_whole = memory->context->coherence->has_image_objects || !place_is_packed(&place, box);
    }
    bool is_defined = memory->flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR);
    struct extent whole = {
        .valid = is_defined ? domain_bit(HOST_DOMAIN) : 0, .end = root->size, .is_defined = is_defined};
    return extents_init(&root->extents, whole);
}

struct residence *residence_of(cl_mem memory)
{
    if (memory->residence)
        return memory->residence;
    unsigned count = memory->context->coherence->count;
    struct residence *residence = calloc(1, sizeof *residence + count * sizeof(struct copy));
    if (!residence)
        return NULL;
    residence->memory = memory;
    for (struct copy *copy = residence->copies; copy < residence->copies + count; copy++) {
        copy->residence = residence;
        list_init(&copy->link);
        list_init(&copy->views);
        list_init(&copy->arrivals);
    }
    if (memory->parent || describe_root(residence))
        return memory->residence = residence;
    free(residence);
    return NULL;
}

struct tracking *tracking_create(struct command *command, size_t use_count)
{
    struct tracking *tracking = malloc(sizeof *tracking + use_count * sizeof(struct use));
    if (!tracking)
        return NULL;
    *tracking = (struct tracking){.command = command, .arrival.command = command, .download.command = command};
    list_init(&tracking->starved_link);
    list_init(&tracking->arrival.link);
    list_init(&tracking->download.link);
    return command->tracking = tracking;
}

static void free_view(const struct domain_share *share, struct copy *view)
{
    share->domain->functions->free_view(share->device, view->handle);
    view->handle = NULL;
    list_remove(&view->link);
}

static void free_allocation(struct coherence *coherence, unsigned domain, struct copy *copy)
{
    const struct domain_share *share = &coherence->shares[domain];
    struct residence *root = copy->residence;
    /* A view may be made from another, so the newest go first. */
    while (!list_is_empty(&copy->views))
        free_view(share, CONTAINER_OF(copy->views.previous, struct copy, link));
    share->domain->functions->free(share->device, root->memory, copy->handle);
    share->domain->allocated_bytes -= root->memory->size;
    copy->handle = NULL;
    copy->is_leaving = false;
    list_remove(&copy->link);
    FOR_EACH_EXTENT (extent, &root->extents, 0, root->size)
        extent->valid &= ~domain_bit(domain);
    extents_join(&root->extents, 0, root->size);
}

void coherence_forget(cl_mem memory)
{
    struct coherence *coherence = memory->context->coherence;
    pthread_mutex_lock(&memory->context->graph_lock);
    struct residence *residence = memory->residence;
    for (unsigned i = 1; residence && i < coherence->count; i++) {
        const struct domain_share *share = &coherence->shares[i];
        struct copy *copy = &residence->copies[i];
        if (copy->handle && memory->parent)
            free_view(share, copy);
        else if (copy->handle)
            free_allocation(coherence, i, copy);
    }
    pthread_mutex_unlock(&memory->context->graph_lock);
    for (unsigned i = 1; residence && i < coherence->count; i++)
        if (residence->copies[i].is_pinned)
            coherence->shares[i].domain->functions->unpin(coherence->shares[i].device, memory->host);
    if (residence)
        free(residence->extents.items);
    free(residence);
}

/* Retained. Once there is none, no more are started for an object that only the caller still has. */
static cl_event newest_arrival_on_host(cl_mem memory)
{
    cl_event move = NULL;
    pthread_mutex_lock(&memory->context->graph_lock);
    bool is_last = memory->object.references == 1;
    for (; memory->parent; memory = memory->parent)
        is_last &= memory->parent->object.references == 1;
    struct residence *root = memory->residence;
    const struct list *arrivals = root ? &root->copies[HOST_DOMAIN].arrivals : NULL;
    if (root && root->has_left_for_application && !list_is_empty(arrivals))
        move = object_retain(CONTAINER_OF(arrivals->previous, struct flight, link)->command);
    else if (root)
        root->is_abandoned |= is_last;
    pthread_mutex_unlock(&memory->context->graph_lock);
    return move;
}

void coherence_await_evictions(cl_mem memory)
{
    for (cl_event move; (move = newest_arrival_on_host(memory));) {
        event_wait(move);
        object_release(move);
    }
}

static cl_int allocate(struct coherence *coherence, unsigned domain, struct copy *copy)
{
    struct domain_share *share = &coherence->shares[domain];
    cl_mem memory = copy->residence->memory;
    /* Less one, so that 0 stands for no limit. */
    uint64_t last_byte = min_u64(share->domain->capacity_bytes - 1, coherence->capacity_bytes - 1);
    if (memory->size > share->device->description.max_allocation_bytes ||
        share->domain->allocated_bytes + memory->size - 1 > last_byte)
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    void *allocation = NULL;
    TRY(share->domain->functions->allocate(share->device, memory, &allocation));
    copy->handle = allocation;
    share->domain->allocated_bytes += memory->size;
    list_append(&share->copies, &copy->link);
    return CL_SUCCESS;
}

/* Sends the host the bytes that only this copy has. Returns whether there are any. */
static bool save_copy(struct command *cause, unsigned domain, struct copy *copy, struct list *ready)
{
    struct residence *root = copy->residence;
    domain_set elsewhere = live_domains(coherence_of(cause)) & ~domain_bit(domain);
    bool is_needed = false;
    for (size_t offset = 0; offset < root->size && !copy->cannot_leave;) {
        struct extent extent = *extents_find(&root->extents, offset);
        if (extent.valid & domain_bit(domain) && !(extent.valid & elsewhere)) {
            /* An object without references only waits for its destructor. */
            if (!is_needed && (root->is_abandoned || !object_retain_if_alive(root->memory)))
                return false;
            is_needed = true;
            root->has_left_for_application = root->memory->flags & CL_MEM_USE_HOST_PTR;
            struct use use = {root, offset, extent.end, ACCESS_READ, HOST_DOMAIN};
            copy->cannot_leave = !moves_fetch(cause, use, ready);
        }
        offset = extent.end;
    }
    /* The moves have references of their own. If none could be made, a leak beats a destructor under the lock. */
    if (is_needed)
        object_release_unless_last(root->memory);
    return is_needed;
}

enum room { ROOM_MADE, ROOM_COMING, ROOM_NONE };

static bool uses_copy(const struct tracking *tracking, const struct copy *copy)
{
    for (size_t i = 0; i < tracking->count; i++)
        if (tracking->uses[i].root == copy->residence)
            return true;
    return false;
}

/* Frees the idle copy that was used longest ago, or starts to move copies of `wanted` bytes out. */
static enum room make_room(struct command *command, unsigned domain, size_t wanted, struct list *ready)
{
    struct coherence *coherence = coherence_of(command);
    const struct list *copies = &coherence->shares[domain].copies;
    size_t leaving = 0;
    enum room room = ROOM_NONE;
    for (struct list *link = copies->next; link != copies && leaving < wanted; link = link->next) {
        struct copy *copy = CONTAINER_OF(link, struct copy, link);
        if (uses_copy(command->tracking, copy))
            continue;
        if (!copy->users && !copy->cannot_leave) {
            copy->is_leaving = save_copy(command, domain, copy, ready);
            if (!copy->is_leaving) {
                log_message(LOG_DEBUG, "%s: freeing %zu bytes to make room",
                            coherence->shares[domain].device->description.name, copy->residence->memory->size);
                free_allocation(coherence, domain, copy);
                return ROOM_MADE;
            }
        }
        if (copy->users)
            room = ROOM_COMING;
        if (copy->users && copy->is_leaving)
            leaving += copy->residence->memory->size;
    }
    return room;
}

/* Returns CL_SUCCESS also if it has suspended the command; then the copy has no handle. */
static cl_int allocate_or_starve(struct command *command, const struct use *use, struct list *ready)
{
    struct domain_share *share = &coherence_of(command)->shares[use->domain];
    size_t size = use->root->memory->size;
    enum room room = size <= share->device->description.max_allocation_bytes ? ROOM_MADE : ROOM_NONE;
    for (; room == ROOM_MADE; room = make_room(command, use->domain, size, ready)) {
        cl_int code = allocate(coherence_of(command), use->domain, &use->root->copies[use->domain]);
        if (code != CL_MEM_OBJECT_ALLOCATION_FAILURE)
            return code;
    }
    /* This command fails for the evictions that did, and the next tries them again. */
    for (struct list *link = share->copies.next; room == ROOM_NONE && link != &share->copies; link = link->next)
        CONTAINER_OF(link, struct copy, link)->cannot_leave = false;
    REQUIRE(room == ROOM_COMING, CL_MEM_OBJECT_ALLOCATION_FAILURE,
            "%s has no room for %zu bytes beside the command's other objects", share->device->description.name, size);
    graph_suspend(command);
    list_append(&share->starved, &command->tracking->starved_link);
    return CL_SUCCESS;
}

cl_int residence_claim(struct command *command, bool may_evict, struct list *ready)
{
    struct coherence *coherence = coherence_of(command);
    struct tracking *tracking = command->tracking;
    const struct use *end = tracking->uses + tracking->count;
    for (const struct use *use = tracking->uses; use < end; use++) {
        struct copy *copy = &use->root->copies[use->domain];
        if (use->domain == HOST_DOMAIN || copy->handle)
            continue;
        TRY(may_evict ? allocate_or_starve(command, use, ready) : allocate(coherence, use->domain, copy));
        if (!copy->handle)
            return CL_SUCCESS;
    }
    for (const struct use *use = tracking->uses; use < end; use++) {
        struct copy *copy = &use->root->copies[use->domain];
        copy->users++;
        if (use->domain == HOST_DOMAIN || tracking->is_move)
            continue;
        copy->is_leaving = copy->cannot_leave = false;
        list_remove(&copy->link);
        list_append(&coherence->shares[use->domain].copies, &copy->link);
    }
    tracking->has_room = true;
    return CL_SUCCESS;
}

void residence_unclaim(struct tracking *tracking)
{
    for (size_t i = 0; tracking->has_room && i < tracking->count; i++)
        tracking->uses[i].root->copies[tracking->uses[i].domain].users--;
    tracking->has_room = false;
}

/* A command that starves again keeps its turn. It then knows of another that has yet to finish, and will get here. */
void coherence_resume_starved(cl_context context, struct list *ready)
{
    for (unsigned i = 1; i < context->coherence->count; i++) {
        struct list *starved = &context->coherence->shares[i].starved;
        for (struct list *link; (link = list_pop(starved));) {
            graph_resume(CONTAINER_OF(link, struct tracking, starved_link)->command, ready);
            if (!list_is_empty(link)) {
                list_remove(link);
                list_append(starved->next, link);
                break;
            }
        }
    }
}

/* Views may be made from views without end, so this starts from the one nearest to the root that lacks a handle. */
static cl_int create_view(cl_mem memory, struct copy *root_copy, unsigned domain)
{
    const struct domain_share *share = &memory->context->coherence->shares[domain];
    for (;; memory = memory->parent) {
        if (!residence_of(memory) || !residence_of(memory->parent))
            return OUT_OF_MEMORY();
        if (memory->parent->residence->copies[domain].handle)
            break;
    }
    void *handle = NULL;
    TRY(share->domain->functions->create_view(share->device, memory, memory->parent->residence->copies[domain].handle,
                                              &handle));
    memory->residence->copies[domain].handle = handle;
    list_append(&root_copy->views, &memory->residence->copies[domain].link);
    return CL_SUCCESS;
}

cl_int residence_address(cl_mem memory, unsigned domain, char **address)
{
    if (domain == HOST_DOMAIN) {
        *address = memory->host;
        return CL_SUCCESS;
    }
    size_t origin = 0;
    struct copy *root_copy = &memory_root(memory, &origin)->residence->copies[domain];
    if (!memory->context->coherence->shares[domain].domain->functions->create_view) {
        *address = (char *)root_copy->handle + origin;
        return CL_SUCCESS;
    }
    while (!memory->residence || !memory->residence->copies[domain].handle)
        TRY(create_view(memory, root_copy, domain));
    *address = memory->residence->copies[domain].handle;
    return CL_SUCCESS;
}

void residence_pin(struct residence *root, unsigned domain)
{
    cl_mem memory = root->memory;
    const struct domain_share *share = &memory->context->coherence->shares[domain];
    struct copy *copy = &root->copies[domain];
    if (domain == HOST_DOMAIN || !(memory->flags & CL_MEM_ALLOC_HOST_PTR) || copy->asked_to_pin)
        return;
    copy->asked_to_pin = true;
    copy->is_pinned =
        share->domain->functions->pin && share->domain->functions->pin(share->device, memory->host, memory->size);
}
