/* The bridge's memory domain: each allocation and each view is a memory object of the vendor's. */
#include "devices/bridge/bridge.h"

#include <stdlib.h>

/* The vendor needs room for programs and for other processes, and may not say that it has none until a launch. */
enum { RESERVED_FRACTION = 16 };

static cl_mem create_image(const struct driver *driver, cl_mem memory, cl_mem parent, cl_int *code)
{
    const struct kernel_image *image = &memory->image.argument;
    /* A format may be supported for only one of reading and writing. */
    cl_mem_flags flags = memory->flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY | CL_MEM_READ_WRITE);
    cl_image_format format = {image->channel_order, image->channel_type};
    bool has_pitch = parent && memory->type == CL_MEM_OBJECT_IMAGE2D && memory->parent->type == CL_MEM_OBJECT_BUFFER;
    cl_image_desc shape = {.image_type = memory->type,
                           .image_width = (size_t)image->width,
                           .image_height = (size_t)image->height,
                           .image_depth = memory->type == CL_MEM_OBJECT_IMAGE3D ? (size_t)image->depth : 1,
                           .image_array_size = memory->type == CL_MEM_OBJECT_IMAGE3D ? 1 : (size_t)image->depth,
                           .image_row_pitch = has_pitch ? image->row_pitch : 0,
                           .buffer = parent};
    if (driver_is_at_least(driver, 1, 2))
        return driver->call->clCreateImage(driver->context, flags, &format, &shape, NULL, code);
    if (!parent && memory->type == CL_MEM_OBJECT_IMAGE2D)
        return driver->call->clCreateImage2D(driver->context, flags, &format, shape.image_width, shape.image_height, 0,
                                             NULL, code);
    if (memory->type == CL_MEM_OBJECT_IMAGE3D)
        return driver->call->clCreateImage3D(driver->context, flags, &format, shape.image_width, shape.image_height,
                                             shape.image_depth, 0, 0, NULL, code);
    *code = CL_INVALID_OPERATION;
    return NULL;
}

/* Programs take it that a CPU works in their own memory, and leave out the reads and writes that would be due. */
static bool stays_in_place(cl_device_id device, cl_mem memory)
{
    return memory->is_shared || (device->description.type & CL_DEVICE_TYPE_CPU && memory->flags & CL_MEM_USE_HOST_PTR &&
                                 (uintptr_t)memory->host % HOST_ALIGNMENT == 0);
}

/* Ends the call, and frees `object` if the vendor has made nothing. */
static cl_int deliver(struct bridge *bridge, struct memory_object *object, cl_int code, void **handle)
{
    if (bridge_end_call(bridge, code) == CL_SUCCESS)
        *handle = object;
    else
        free(object);
    /* Drivers say in either way that they are full, and the core may yet make room. */
    if (code == CL_OUT_OF_RESOURCES || code == CL_MEM_OBJECT_ALLOCATION_FAILURE)
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return bridge_check(bridge, code, "making a memory object");
}

static cl_int allocate(cl_device_id device, cl_mem memory, void **allocation)
{
    struct bridge *bridge = device->state;
    const struct driver *driver = &bridge->driver;
    struct memory_object *object = calloc(1, sizeof *object);
    if (!object)
        return OUT_OF_MEMORY();
    object->root = object;
    cl_int code = CL_SUCCESS;
    void *host = stays_in_place(device, memory) ? memory->host : NULL;
    bridge_begin_call(bridge);
    if (memory->type != CL_MEM_OBJECT_BUFFER)
        object->vendors = create_image(driver, memory, NULL, &code);
    else
        object->vendors = driver->call->clCreateBuffer(
            driver->context, CL_MEM_READ_WRITE | (host ? CL_MEM_USE_HOST_PTR : 0), memory->size, host, &code);
    return deliver(bridge, object, code, allocation);
}

/* NVIDIA's driver crashes when overlapping sub-buffers are released in some orders. There each is kept, and used again
 * for the same region, until all newer ones of its buffer have gone. */
static struct memory_object *find_kept(const struct memory_object *root, cl_buffer_region region)
{
    struct memory_object *kept = root->newest_kept;
    while (kept && (kept->region.origin != region.origin || kept->region.size != region.size))
        kept = kept->older_kept;
    return kept;
}

static cl_int create_view(cl_device_id device, cl_mem view, void *parent, void **handle)
{
    struct bridge *bridge = device->state;
    struct memory_object *root = ((struct memory_object *)parent)->root;
    bool is_buffer = view->type == CL_MEM_OBJECT_BUFFER;
    cl_buffer_region region = {view->origin, view->size};
    struct memory_object *object = is_buffer ? find_kept(root, region) : NULL;
    if (object) {
        object->view_count++;
        *handle = object;
        return CL_SUCCESS;
    }
    REQUIRE(driver_is_at_least(&bridge->driver, 1, 1), CL_INVALID_OPERATION, "OpenCL 1.0 has no sub-buffers");
    if (!(object = malloc(sizeof *object)))
        return OUT_OF_MEMORY();
    *object = (struct memory_object){.root = root, .region = region};
    cl_int code = CL_SUCCESS;
    bridge_begin_call(bridge);
    if (is_buffer)
        object->vendors = bridge->driver.call->clCreateSubBuffer(root->vendors, CL_MEM_READ_WRITE,
                                                                 CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
    else
        object->vendors = create_image(&bridge->driver, view, bridge_object(parent), &code);
    if (code == CL_SUCCESS && is_buffer && bridge->driver.is_nvidia) {
        object->view_count = 1;
        object->older_kept = root->newest_kept;
        root->newest_kept = object;
    }
    return deliver(bridge, object, code, handle);
}

static void release(struct bridge *bridge, struct memory_object *object)
{
    CALL_VENDOR(bridge, clReleaseMemObject, object->vendors);
    free(object);
}

static void free_view(cl_device_id device, void *handle)
{
    struct memory_object *view = handle, *root = view->root;
    if (!view->view_count) {
        release(device->state, view);
        return;
    }
    view->view_count--;
    for (struct memory_object *kept; (kept = root->newest_kept) && !kept->view_count;) {
        root->newest_kept = kept->older_kept;
        release(device->state, kept);
    }
}

static void free_allocation(cl_device_id device, cl_mem memory, void *allocation)
{
    (void)memory;
    release(device->state, allocation);
}

/* Always fine-grained, so that the host and CPU devices can use it at any time. */
static void *allocate_shared(cl_device_id device, size_t size, size_t alignment)
{
    struct bridge *bridge = device->state;
    const struct driver *driver = &bridge->driver;
    cl_svm_mem_flags flags = CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER |
                             (device->description.svm & CL_DEVICE_SVM_ATOMICS ? CL_MEM_SVM_ATOMICS : 0);
    void *pointer = driver->call->clSVMAlloc(driver->context, flags, size, (cl_uint)alignment);
    if (!pointer)
        return NULL;
    pthread_mutex_lock(&bridge->setup_lock);
    bytes_append(&bridge->shared_pointers, &pointer, sizeof pointer);
    bool is_listed = !bridge->shared_pointers.failed;
    bridge->shared_pointers.failed = false;
    pthread_mutex_unlock(&bridge->setup_lock);
    if (!is_listed)
        driver->call->clSVMFree(driver->context, pointer);
    return is_listed ? pointer : NULL;
}

static void free_shared(cl_device_id device, void *pointer)
{
    struct bridge *bridge = device->state;
    pthread_mutex_lock(&bridge->setup_lock);
    void **all = (void **)bridge->shared_pointers.data;
    size_t last = bridge->shared_pointers.size / sizeof *all - 1, index = last;
    while (all[index] != pointer)
        index--;
    all[index] = all[last];
    bridge->shared_pointers.size -= sizeof *all;
    pthread_mutex_unlock(&bridge->setup_lock);
    bridge->driver.call->clSVMFree(bridge->driver.context, pointer);
}

static bool shares_pointers_with(cl_device_id device, cl_device_id other)
{
    return device == other || device->description.svm & other->description.svm & CL_DEVICE_SVM_FINE_GRAIN_SYSTEM;
}

void bridge_describe_domain(struct bridge *bridge)
{
#define COMMON .allocate = allocate, .free = free_allocation, .create_view = create_view, .free_view = free_view
    static const struct domain_functions plain = {COMMON};
    static const struct domain_functions with_svm = {COMMON, .allocate_shared = allocate_shared,
                                                     .free_shared = free_shared,
                                                     .shares_pointers_with = shares_pointers_with};
#undef COMMON
    const struct device_description *description = &bridge->device->description;
    bridge->domain.functions = description->svm ? &with_svm : &plain;
    bridge->domain.abilities = DOMAIN_IMAGE_OBJECTS | (driver_is_at_least(&bridge->driver, 1, 1) ? DOMAIN_BOXES : 0) |
                               (driver_is_at_least(&bridge->driver, 1, 2) ? DOMAIN_FILLS : 0);
    bridge->domain.capacity_bytes = max_u64(description->memory_bytes - description->memory_bytes / RESERVED_FRACTION,
                                            description->max_allocation_bytes);
}
