/* Creating images, and the queries about them. */
#include "api/image.h"

#include "formats/image.h"

#include <string.h>

const struct image_shape *image_shape(cl_mem_object_type type)
{
    static const struct image_shape shapes[] = {
        {.type = CL_MEM_OBJECT_IMAGE1D},
        {.type = CL_MEM_OBJECT_IMAGE1D_BUFFER},
        {.type = CL_MEM_OBJECT_IMAGE1D_ARRAY, .has_layers = true},
        {.type = CL_MEM_OBJECT_IMAGE2D, .has_height = true},
        {.type = CL_MEM_OBJECT_IMAGE2D_ARRAY, .has_height = true, .has_layers = true},
        {.type = CL_MEM_OBJECT_IMAGE3D, .has_height = true, .has_depth = true},
    };
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        if (shapes[i].type == type)
            return &shapes[i];
    return NULL;
}

cl_int check_image_handle(cl_mem image)
{
    TRY(check_handle(image, OBJECT_MEMORY));
    REQUIRE(image_shape(image->type), CL_INVALID_MEM_OBJECT, "the memory object is not an image");
    return CL_SUCCESS;
}

/* Of the formats that formats/image.h knows. One device that takes it is enough. */
static bool is_offered(cl_context context, cl_mem_flags flags, cl_mem_object_type type, struct image_format format)
{
    if (format.channel_order == CL_DEPTH && type != CL_MEM_OBJECT_IMAGE2D && type != CL_MEM_OBJECT_IMAGE2D_ARRAY)
        return false;
    cl_image_format asked = {format.channel_order, format.channel_type};
    for (cl_uint i = 0; i < context->device_count; i++)
        if (device_takes_image(context->devices[i], type, flags, asked))
            return true;
    return false;
}

static cl_int take_format(cl_context context, cl_mem_flags flags, const cl_image_format *given, cl_mem_object_type type,
                          struct kernel_image *image)
{
    struct image_format format = {given->image_channel_order, given->image_channel_data_type};
    REQUIRE(image_format_is_valid(format), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
            "channel order 0x%X with channel type 0x%X is no image format", format.channel_order, format.channel_type);
    REQUIRE(image_format_layout(format, &image->layout) && is_offered(context, flags, type, format),
            CL_IMAGE_FORMAT_NOT_SUPPORTED, "channel order 0x%X is not supported for this type of image",
            format.channel_order);
    image->channel_order = format.channel_order;
    image->channel_type = format.channel_type;
    return CL_SUCCESS;
}

static cl_int take_size(cl_context context, const cl_image_desc *description, struct kernel_image *image)
{
    const struct image_shape *shape = image_shape(description->image_type);
    size_t width = description->image_width, height = shape->has_height ? description->image_height : 1;
    size_t slices = shape->has_layers ? description->image_array_size : 1;
    if (shape->has_depth)
        slices = description->image_depth;

    bool fits = false;
    for (cl_uint i = 0; i < context->device_count; i++) {
        const struct device_description *device = &context->devices[i]->description;
        size_t side = shape->has_depth ? device->image_3d_size : device->image_2d_size;
        size_t max_width = shape->type == CL_MEM_OBJECT_IMAGE1D_BUFFER ? device->image_buffer_size : side;
        fits |= width <= max_width && height <= side && slices <= (shape->has_depth ? side : device->image_array_size);
    }
    REQUIRE(width && height && slices && fits, CL_INVALID_IMAGE_SIZE, "no device takes an image of %zu x %zu x %zu",
            width, height, slices);
    image->width = (int)width;
    image->height = (int)height;
    image->depth = (int)slices;
    return CL_SUCCESS;
}

/* The given pitches are kept also where the bytes are copied, since queries and maps must agree with them. */
static cl_int take_pitches(const cl_image_desc *description, bool has_bytes, struct kernel_image *image, size_t *size)
{
    size_t texel = texel_size(image->layout), row_bytes = texel * (size_t)image->width;
    size_t row = description->image_row_pitch;
    size_t slice = shape_has_slices(image_shape(description->image_type)) ? description->image_slice_pitch : 0;
    REQUIRE(has_bytes || (!row && !slice), CL_INVALID_IMAGE_DESCRIPTOR, "pitches must be 0 without a host pointer");

    row = row ? row : row_bytes;
    REQUIRE(row >= row_bytes && row % texel == 0, CL_INVALID_IMAGE_DESCRIPTOR,
            "the row pitch %zu must be a multiple of %zu and at least %zu", row, texel, row_bytes);
    size_t slice_bytes = 0;
    REQUIRE(!__builtin_mul_overflow(row, (size_t)image->height, &slice_bytes), CL_INVALID_IMAGE_SIZE,
            "the row pitch %zu is too large", row);
    slice = slice ? slice : slice_bytes;
    REQUIRE(slice >= slice_bytes && slice % row == 0, CL_INVALID_IMAGE_DESCRIPTOR,
            "the slice pitch %zu must be a multiple of %zu and at least %zu", slice, row, slice_bytes);
    REQUIRE(!__builtin_mul_overflow(slice, (size_t)image->depth, size), CL_INVALID_IMAGE_SIZE,
            "the slice pitch %zu is too large", slice);

    image->row_pitch = row;
    image->slice_pitch = slice;
    return CL_SUCCESS;
}

static cl_int check_view_of_buffer(cl_mem buffer, cl_mem_object_type type, const struct kernel_image *image,
                                   size_t size)
{
    REQUIRE(size <= buffer->size, CL_INVALID_IMAGE_SIZE, "the image needs %zu bytes, but its buffer has %zu", size,
            buffer->size);
    size_t texel = texel_size(image->layout);
    bool is_supported = type != CL_MEM_OBJECT_IMAGE2D;
    for (cl_uint i = 0; type == CL_MEM_OBJECT_IMAGE2D && i < buffer->context->device_count; i++) {
        const struct device_description *device = &buffer->context->devices[i]->description;
        size_t pitch_unit = texel * max_u64(device->image_pitch_alignment, 1);
        size_t base_unit = texel * max_u64(device->image_base_alignment, 1);
        REQUIRE(image->row_pitch % pitch_unit == 0 && (uintptr_t)buffer->host % base_unit == 0,
                CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                "the row pitch must be a multiple of %zu and the buffer's address of %zu", pitch_unit, base_unit);
        is_supported |= device->image_pitch_alignment != 0;
    }
    REQUIRE(is_supported, CL_INVALID_OPERATION, "no device makes 2D images from buffers");
    return CL_SUCCESS;
}

static cl_channel_order plain_order(cl_channel_order order)
{
    switch (order) {
    case CL_sRGBA:
        return CL_RGBA;
    case CL_sBGRA:
        return CL_BGRA;
    case CL_DEPTH:
        return CL_R;
    default:
        return order;
    }
}

static cl_int check_view_of_image(const struct kernel_image *parent, const struct kernel_image *image)
{
    REQUIRE(image->channel_type == parent->channel_type &&
                plain_order(image->channel_order) == plain_order(parent->channel_order),
            CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the format is not compatible with that of the other image");
    REQUIRE(image->width == parent->width && image->height == parent->height && image->row_pitch == parent->row_pitch,
            CL_INVALID_IMAGE_DESCRIPTOR, "the size and pitch must be those of the other image");
    return CL_SUCCESS;
}

static cl_int create_view(cl_context context, cl_mem_flags flags, cl_image_desc description, const void *host_pointer,
                          struct kernel_image *image, cl_mem *result)
{
    cl_mem parent = description.mem_object;
    cl_mem_object_type type = description.image_type;
    REQUIRE(object_is(parent, OBJECT_MEMORY) && parent->context == context, CL_INVALID_IMAGE_DESCRIPTOR,
            "the descriptor names no memory object of this context");
    bool of_buffer = parent->type == CL_MEM_OBJECT_BUFFER;
    REQUIRE(type == CL_MEM_OBJECT_IMAGE2D ? of_buffer || parent->type == type
                                          : of_buffer && type == CL_MEM_OBJECT_IMAGE1D_BUFFER,
            CL_INVALID_IMAGE_DESCRIPTOR, "this type of image cannot be made from that memory object");
    TRY(inherit_memory_flags(parent, &flags));
    REQUIRE(!host_pointer, CL_INVALID_HOST_PTR, "an image made from another object takes no host pointer");

    if (!of_buffer && !description.image_row_pitch)
        description.image_row_pitch = parent->image.argument.row_pitch;
    size_t size = 0;
    TRY(take_pitches(&description, true, image, &size));
    TRY(of_buffer ? check_view_of_buffer(parent, type, image, size)
                  : check_view_of_image(&parent->image.argument, image));
    return memory_create_view(parent, flags, 0, size, result);
}

static cl_int create_owner(cl_context context, cl_mem_flags flags, const cl_image_desc *description, void *host_pointer,
                           struct kernel_image *image, cl_mem *result)
{
    TRY(check_memory_flags(flags, host_pointer));
    size_t size = 0;
    TRY(take_pitches(description, host_pointer, image, &size));
    REQUIRE(size <= context_max_allocation(context), CL_MEM_OBJECT_ALLOCATION_FAILURE,
            "the image's %zu bytes are more than any device allocates at once", size);
    bool copies = flags & CL_MEM_COPY_HOST_PTR;
    TRY(memory_create(context, flags, size, copies ? NULL : host_pointer, result));
    /* A window into a larger picture may end before the padding of its last row. */
    size_t extent = (size_t)(image->depth - 1) * image->slice_pitch + (size_t)(image->height - 1) * image->row_pitch +
                    (size_t)image->width * texel_size(image->layout);
    if (copies && host_pointer)
        memcpy((*result)->host, host_pointer, extent);
    return CL_SUCCESS;
}

static cl_int check_image_support(cl_context context)
{
    for (cl_uint i = 0; i < context->device_count; i++)
        if (context->devices[i]->description.image_2d_size)
            return CL_SUCCESS;
    return FAIL(CL_INVALID_OPERATION, "no device of the context supports images");
}

static cl_int create_image(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                           const cl_image_format *format, const cl_image_desc *description, void *host_pointer,
                           cl_mem *result)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    REQUIRE(!properties || !properties[0], CL_INVALID_PROPERTY, "images have no properties");
    TRY(check_image_support(context));
    REQUIRE(format, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the format is NULL");
    REQUIRE(description && image_shape(description->image_type), CL_INVALID_IMAGE_DESCRIPTOR,
            "the descriptor is NULL or has no type of image");
    REQUIRE(!description->num_mip_levels && !description->num_samples, CL_INVALID_IMAGE_DESCRIPTOR,
            "mipmaps and multiple samples are not supported");

    struct kernel_image image = {0};
    TRY(take_format(context, flags, format, description->image_type, &image));
    TRY(take_size(context, description, &image));
    /* Applications pass the flag that they used to ask for formats. */
    flags &= ~(cl_mem_flags)CL_MEM_KERNEL_READ_AND_WRITE;
    cl_mem memory = NULL;
    if (description->mem_object || description->image_type == CL_MEM_OBJECT_IMAGE1D_BUFFER)
        TRY(create_view(context, flags, *description, host_pointer, &image, &memory));
    else
        TRY(create_owner(context, flags, description, host_pointer, &image, &memory));
    memory->type = description->image_type;
    memory->image.argument = image;

    TRY(keep_properties(memory, properties, &memory->properties, &memory->property_bytes));
    *result = memory;
    return CL_SUCCESS;
}

cl_mem clCreateImageWithProperties(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                                   const cl_image_format *image_format, const cl_image_desc *image_desc, void *host_ptr,
                                   cl_int *errcode_ret)
{
    cl_mem image = NULL;
    set_error(errcode_ret, create_image(context, properties, flags, image_format, image_desc, host_ptr, &image));
    return image;
}

cl_mem clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format *image_format,
                     const cl_image_desc *image_desc, void *host_ptr, cl_int *errcode_ret)
{
    return clCreateImageWithProperties(context, NULL, flags, image_format, image_desc, host_ptr, errcode_ret);
}

/* The functions of OpenCL 1.0 have no descriptor, and count a bad pitch as a bad size. */
static cl_mem create_without_descriptor(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                                        cl_image_desc description, void *host_pointer, cl_int *errcode_ret)
{
    cl_mem image = NULL;
    cl_int code = create_image(context, NULL, flags, format, &description, host_pointer, &image);
    set_error(errcode_ret, code == CL_INVALID_IMAGE_DESCRIPTOR ? CL_INVALID_IMAGE_SIZE : code);
    return image;
}

cl_mem clCreateImage2D(cl_context context, cl_mem_flags flags, const cl_image_format *image_format, size_t image_width,
                       size_t image_height, size_t image_row_pitch, void *host_ptr, cl_int *errcode_ret)
{
    cl_image_desc description = {.image_type = CL_MEM_OBJECT_IMAGE2D,
                                 .image_width = image_width,
                                 .image_height = image_height,
                                 .image_row_pitch = image_row_pitch};
    return create_without_descriptor(context, flags, image_format, description, host_ptr, errcode_ret);
}

cl_mem clCreateImage3D(cl_context context, cl_mem_flags flags, const cl_image_format *image_format, size_t image_width,
                       size_t image_height, size_t image_depth, size_t image_row_pitch, size_t image_slice_pitch,
                       void *host_ptr, cl_int *errcode_ret)
{
    /* Unlike clCreateImage, this refuses a depth of 1. */
    cl_image_desc description = {.image_type = CL_MEM_OBJECT_IMAGE3D,
                                 .image_width = image_width,
                                 .image_height = image_height,
                                 .image_depth = image_depth > 1 ? image_depth : 0,
                                 .image_row_pitch = image_row_pitch,
                                 .image_slice_pitch = image_slice_pitch};
    return create_without_descriptor(context, flags, image_format, description, host_ptr, errcode_ret);
}

cl_int clGetSupportedImageFormats(cl_context context, cl_mem_flags flags, cl_mem_object_type image_type,
                                  cl_uint num_entries, cl_image_format *image_formats, cl_uint *num_image_formats)
{
    TRY(check_handle(context, OBJECT_CONTEXT));
    bool wants_pointer = flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR);
    TRY(check_memory_flags(flags & ~(cl_mem_flags)CL_MEM_KERNEL_READ_AND_WRITE, wants_pointer ? &flags : NULL));
    REQUIRE(image_shape(image_type), CL_INVALID_VALUE, "0x%X is no type of image", image_type);
    REQUIRE(num_entries || !image_formats, CL_INVALID_VALUE, "the list has no room");

    cl_uint count = 0;
    struct image_format format;
    for (size_t position = 0; image_format_next(&position, &format);) {
        if (!is_offered(context, flags, image_type, format))
            continue;
        if (image_formats && count < num_entries)
            image_formats[count] = (cl_image_format){format.channel_order, format.channel_type};
        count++;
    }
    if (num_image_formats)
        *num_image_formats = count;
    return CL_SUCCESS;
}

cl_int clGetImageInfo(cl_mem image, cl_image_info param_name, size_t param_value_size, void *param_value,
                      size_t *param_value_size_ret)
{
    TRY(check_image_handle(image));
    struct query query = {param_value_size, param_value, param_value_size_ret};
    const struct image_shape *shape = image_shape(image->type);
    const struct kernel_image *facts = &image->image.argument;
    switch (param_name) {
    case CL_IMAGE_FORMAT:
        return answer_bytes(query, &(cl_image_format){facts->channel_order, facts->channel_type},
                            sizeof(cl_image_format));
    case CL_IMAGE_ELEMENT_SIZE:
        return ANSWER(query, size_t, texel_size(facts->layout));
    case CL_IMAGE_ROW_PITCH:
        return ANSWER(query, size_t, facts->row_pitch);
    case CL_IMAGE_SLICE_PITCH:
        return ANSWER(query, size_t, shape_has_slices(shape) ? facts->slice_pitch : 0);
    case CL_IMAGE_WIDTH:
        return ANSWER(query, size_t, facts->width);
    case CL_IMAGE_HEIGHT:
        return ANSWER(query, size_t, shape->has_height ? facts->height : 0);
    case CL_IMAGE_DEPTH:
        return ANSWER(query, size_t, shape->has_depth ? facts->depth : 0);
    case CL_IMAGE_ARRAY_SIZE:
        return ANSWER(query, size_t, shape->has_layers ? facts->depth : 0);
    case CL_IMAGE_BUFFER:
        return ANSWER(query, cl_mem,
                      image->parent && image->parent->type == CL_MEM_OBJECT_BUFFER ? image->parent : NULL);
    case CL_IMAGE_NUM_MIP_LEVELS:
    case CL_IMAGE_NUM_SAMPLES:
        return ANSWER(query, cl_uint, 0);
    default:
        return UNKNOWN_QUERY(param_name);
    }
}
