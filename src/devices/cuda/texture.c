/* Texture objects. An image is linear memory, which a kernel may filter through the card's texture units. */
#include "devices/cuda/card.h"
#include "formats/image.h"

#include <stdlib.h>

struct texture {
    struct list link;
    struct kernel_image image;
    uint32_t sampler;
    uint64_t object;
};

/* 0 where the card would not read the channels as `read_imagef` does. */
static unsigned channel_format(const struct kernel_image *image)
{
    static const struct {
        cl_channel_type type;
        enum cu_format format;
    } formats[] = {
        {CL_UNORM_INT8, CU_FORMAT_UNSIGNED_INT8}, {CL_UNORM_INT16, CU_FORMAT_UNSIGNED_INT16},
        {CL_SNORM_INT8, CU_FORMAT_SIGNED_INT8},   {CL_SNORM_INT16, CU_FORMAT_SIGNED_INT16},
        {CL_HALF_FLOAT, CU_FORMAT_HALF},          {CL_FLOAT, CU_FORMAT_FLOAT},
    };
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i].type == image->channel_type)
            return image->channel_order == CL_RGBA ? formats[i].format : 0;
    return 0;
}

bool card_can_view(const struct card *card, cl_mem memory)
{
    const struct kernel_image *image = &memory->image.argument;
    size_t origin = 0;
    bool is_aligned =
        !memory_root(memory, &origin)->is_shared && origin % card_attribute(card, CU_TEXTURE_ALIGNMENT) == 0;
    return memory->type == CL_MEM_OBJECT_IMAGE2D && is_aligned && channel_format(image) &&
           (uint64_t)image->width <= card_attribute(card, CU_MAXIMUM_TEXTURE2D_LINEAR_WIDTH) &&
           (uint64_t)image->height <= card_attribute(card, CU_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT) &&
           image->row_pitch <= card_attribute(card, CU_MAXIMUM_TEXTURE2D_LINEAR_PITCH) &&
           image->row_pitch % card_attribute(card, CU_TEXTURE_PITCH_ALIGNMENT) == 0;
}

static cu_result create_object(struct texture *texture)
{
    /* In the order of CLK_ADDRESS_NONE and the rest. */
    static const enum cu_address_mode modes[SAMPLER_ADDRESS_MASK + 1] = {
        CU_ADDRESS_CLAMP, CU_ADDRESS_CLAMP, CU_ADDRESS_BORDER, CU_ADDRESS_WRAP, CU_ADDRESS_MIRROR};
    const struct kernel_image *image = &texture->image;
    struct cu_resource resource = {.type = CU_RESOURCE_TYPE_PITCH2D, .reserved = {0}};
    resource.pitch_2d.address = image->address;
    resource.pitch_2d.format = channel_format(image);
    resource.pitch_2d.channels = 4;
    resource.pitch_2d.width = (size_t)image->width;
    resource.pitch_2d.height = (size_t)image->height;
    resource.pitch_2d.pitch = image->row_pitch;
    unsigned mode = modes[texture->sampler >> SAMPLER_ADDRESS_SHIFT & SAMPLER_ADDRESS_MASK];
    struct cu_sampling sampling = {.address_modes = {mode, mode, mode},
                                   .is_linear = (texture->sampler & SAMPLER_LINEAR) != 0,
                                   .flags = texture->sampler & SAMPLER_NORMALIZED ? CU_TRSF_NORMALIZED_COORDINATES : 0};
    return cuda.cuTexObjectCreate(&texture->object, &resource, &sampling, NULL);
}

static bool is_same_view(const struct kernel_image *a, const struct kernel_image *b)
{
    return a->address == b->address && a->row_pitch == b->row_pitch && a->width == b->width && a->height == b->height &&
           a->channel_type == b->channel_type;
}

/* Needs the memory_lock. */
static cu_result find_or_add(struct card *card, const struct kernel_image *image, uint32_t sampler, uint64_t *object)
{
    LIST_FOR_EACH (link, &card->textures) {
        const struct texture *texture = CONTAINER_OF(link, struct texture, link);
        *object = texture->object;
        if (texture->sampler == sampler && is_same_view(&texture->image, image))
            return CU_SUCCESS;
    }
    struct texture *texture = duplicate_bytes(&(struct texture){.image = *image, .sampler = sampler}, sizeof *texture);
    cu_result result = texture ? create_object(texture) : CU_OUT_OF_MEMORY;
    if (result != CU_SUCCESS) {
        free(texture);
        return result;
    }
    list_append(&card->textures, &texture->link);
    *object = texture->object;
    return CU_SUCCESS;
}

cu_result card_texture(struct card *card, const struct kernel_image *image, uint32_t sampler, uint64_t *object)
{
    pthread_mutex_lock(&card->memory_lock);
    cu_result result = find_or_add(card, image, sampler, object);
    pthread_mutex_unlock(&card->memory_lock);
    return result;
}

void card_forget_textures(struct card *card, cu_address allocation, size_t size)
{
    pthread_mutex_lock(&card->memory_lock);
    for (struct list *link = card->textures.next, *next; link != &card->textures; link = next) {
        next = link->next;
        struct texture *texture = CONTAINER_OF(link, struct texture, link);
        if (texture->image.address - allocation >= size)
            continue;
        if (card_enter(card)) {
            cuda.cuTexObjectDestroy(texture->object);
            card_leave();
        }
        list_remove(link);
        free(texture);
    }
    pthread_mutex_unlock(&card->memory_lock);
}
