/* Memory domains: what a device with memory of its own gives the core. backend.h has the rest of a back end.
 *
 * Such a device sets `device->domain` at discovery. Devices that reach the same allocations share one domain; the
 * host and the CPU devices are in none. The core makes at most one allocation per domain for each root memory object,
 * at first use, records which bytes are valid where, and adds transfers as ordinary commands. The device sees:
 *
 *   COMMAND_COPY     Each place is host memory at `pointer + offset` if its `domain` is NULL. Else it lies `offset`
 *                    bytes into `allocation`, and `memory` is the root object that this was allocated for. So a copy
 *                    is an upload, a download or a copy within the domain. Its box is one row, unless `abilities` say
 *                    more.
 *   COMMAND_KERNEL   Each access has the `address` that belongs at its `slot` in the payload.
 *   COMMAND_NOTHING  Only orders others. Its accesses are none of the device's business.
 *   COMMAND_FILL     Only with DOMAIN_FILLS.
 *
 * Whatever else an application asks for, the core does in the host's memory, moving the bytes as need be.
 *
 * An upload's bytes may be taken at any time from `submit` on: the core holds an upload back while a download that it
 * may follow could still change them. A download's bytes may arrive as soon as the device has run what it waits for,
 * and must all be there at command_finish. */
#pragma once

#include "core/command.h"

enum domain_ability {
    DOMAIN_BOXES = 1 << 0, /* copies of several rows and slices, with any pitches */
    DOMAIN_FILLS = 1 << 1, /* fills of one row, with any pattern */
    DOMAIN_BOX_FILLS = 1 << 2,
    /* Without this, an image is linear memory, laid out as `memory->image` says. With it, the allocation of a root
     * object whose type is not CL_MEM_OBJECT_BUFFER is an opaque image, and place_in_texels locates its places. The
     * device then copies any box between it and the host (with any pitches), another such image of the same format,
     * or a buffer (tightly packed). With DOMAIN_FILLS it also fills any box of it, with `transfer.color`. Transfers
     * on an image that was made from a buffer arrive as transfers on that buffer. */
    DOMAIN_IMAGE_OBJECTS = 1 << 3,
    /* A download's bytes may reach the host before those of one that it waits for. So the core holds it back while
     * another into the same memory is unfinished. */
    DOMAIN_UNORDERED_DOWNLOADS = 1 << 4,
};

/* These may be called under a context's graph_lock, from several threads at once, the device's own included. They
 * must not call the core, nor wait for a command or for a reply. `device` is any device of the domain. */
struct domain_functions {
    /* Allocates `memory->size` bytes, or an image object, for a root object; their contents do not matter. Kernels may
     * read and write them, and the core transfers them, whatever `memory->flags` say. The result is not NULL: an
     * address on the device, or with `create_view` any handle. At CL_MEM_OBJECT_ALLOCATION_FAILURE the core moves idle
     * objects to the host and tries again; only to avoid that error may it wait for commands that are running. A device
     * that learns of a failure only later fails the commands that use the allocation. If `memory->is_shared`,
     * `memory->host` is from `allocate_shared`, and the allocation must be those very bytes; a transfer may then have
     * one address at both ends. */
    cl_int (*allocate)(cl_device_id device, cl_mem memory, void **allocation);
    /* No unfinished command uses it, and its views are gone. `memory` lasts only for the call. */
    void (*free)(cl_device_id device, cl_mem memory, void *allocation);

    /* Optional. Makes the handle that kernels get for a sub-buffer, or for an image made from another object. `parent`
     * is the allocation or the view of `view->parent`. Without it, a view is an address within the allocation. */
    cl_int (*create_view)(cl_device_id device, cl_mem view, void *parent, void **handle);
    void (*free_view)(cl_device_id device, void *handle);

    /* Optional. Whether `device` takes copies of one row from a buffer in the domain of `peer` to one in its own.
     * Such a copy is submitted only once its source is complete. If it fails, so do the commands that needed it.
     * Without it, the bytes go through the host. */
    bool (*copies_from)(cl_device_id device, cl_device_id peer);

    /* Optional. Prepares the host's copy of a CL_MEM_ALLOC_HOST_PTR object for fast transfers, at its first transfer
     * on the device. If it returns true, `unpin` is called before those bytes are freed, with no lock
     * held, and may block. */
    bool (*pin)(cl_device_id device, void *host, size_t size);
    void (*unpin)(cl_device_id device, void *host);

    /* Optional: coarse-grained SVM. Returns memory with one address on the host and on the device, or NULL. Unlike
     * the others, it is called with no lock held and may block. A context's SVM comes from the first of its devices
     * that has this function, and must be usable by all devices of that back end that `shares_pointers_with` it, and
     * by CPU devices. The core does not track such memory. Instead:
     *   - a copy or fill of one row with a place whose `is_shared` is set goes to the device, with NULL domains;
     *   - a COMMAND_NOTHING of type CL_COMMAND_SVM_MAP or CL_COMMAND_SVM_UNMAP has `transfer.to.pointer`, and a map
     *     also `transfer.box.row_bytes` and `transfer.map_flags`;
     *   - a kernel's pointer arguments are in its payload as they are. With `launch.has_raw_pointers` it may reach
     *     any such allocation. */
    void *(*allocate_shared)(cl_device_id device, size_t size, size_t alignment);
    void (*free_shared)(cl_device_id device, void *pointer);
    /* Optional. Without it, only the devices of one domain do. */
    bool (*shares_pointers_with)(cl_device_id device, cl_device_id other);
};

/* Lives as long as its devices. The back end fills in the first three fields, and zeroes the rest. */
struct domain {
    const struct domain_functions *functions;
    unsigned abilities;
    /* The core moves idle objects out rather than allocate more than this; 0 leaves it to `allocate` to refuse. */
    uint64_t capacity_bytes;

    _Atomic uint64_t allocated_bytes;
    atomic_bool is_lost;
};

/* Says that the domain's memory is gone for good. Its devices become unavailable, the core stops submitting to them,
 * and bytes that were valid only there give errors. The back end still ends each command that it holds, with an error,
 * after this call; allocations are still freed. Any lock may be held. */
static inline void domain_lose(struct domain *domain)
{
    domain->is_lost = true;
}

static inline bool device_is_lost(cl_device_id device)
{
    return device->domain && device->domain->is_lost;
}

static inline bool place_is_image_object(const struct place *place)
{
    return place->domain && place->domain->abilities & DOMAIN_IMAGE_OBJECTS &&
           place->memory->type != CL_MEM_OBJECT_BUFFER;
}

/* The origin and the region of a box in an image, as clEnqueueReadImage takes them. The layers of a 1D array are the
 * box's rows, so there the other place's `row_pitch` is what OpenCL calls the slice pitch. */
void place_in_texels(const struct place *place, struct box box, size_t origin[3], size_t region[3]);
