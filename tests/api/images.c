/* Images and samplers as the host sees them: pitches, views, copies, and the errors for bad arguments. */
#include "support.h"

#define XYZ(x, y, z) ((const size_t[]){x, y, z})
#define DESCRIBE(type, ...) ((cl_image_desc){.image_type = CL_MEM_OBJECT_##type, .image_width = __VA_ARGS__})

static const cl_image_format bytes = {CL_R, CL_UNSIGNED_INT8}, colors = {CL_RGBA, CL_UNORM_INT8};

static cl_mem new_image(const struct session *session, cl_mem_flags flags, cl_image_format format,
                        cl_image_desc description, void *host)
{
    cl_int status;
    cl_mem image = clCreateImage(session->context, flags, &format, &description, host, &status);
    assert_success(status);
    return image;
}

static cl_int refusal(const struct session *session, cl_image_format format, cl_image_desc description, void *host)
{
    cl_int status;
    assert_null(clCreateImage(session->context, host ? CL_MEM_USE_HOST_PTR : 0, &format, &description, host, &status));
    return status;
}

static size_t image_size_info(cl_mem image, cl_image_info name)
{
    size_t value;
    assert_success(clGetImageInfo(image, name, sizeof value, &value, NULL));
    return value;
}

static void count_up(uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        data[i] = (uint8_t)i;
}

static void test_reads_and_maps_follow_the_pitches_of_the_host_pointer(void **state)
{
    struct session *session = *state;
    uint8_t host[3 * 32], read[2][3][4] = {0};
    count_up(host, sizeof host);
    cl_mem image = new_image(session, CL_MEM_USE_HOST_PTR, bytes,
                             DESCRIBE(IMAGE3D, 5, 3, 3, .image_row_pitch = 8, .image_slice_pitch = 32), host);
    assert_int_equal(image_size_info(image, CL_IMAGE_SLICE_PITCH), 32);
    assert_success(
        clEnqueueReadImage(session->queue, image, CL_TRUE, XYZ(2, 1, 1), XYZ(3, 2, 2), 4, 12, read, 0, NULL, NULL));
    const uint8_t expected[2][3][4] = {{{42, 43, 44}, {50, 51, 52}}, {{74, 75, 76}, {82, 83, 84}}};
    assert_memory_equal(read, expected, sizeof read);

    size_t row_pitch, slice_pitch;
    void *mapped = clEnqueueMapImage(session->queue, image, CL_TRUE, CL_MAP_READ, XYZ(2, 1, 1), XYZ(1, 1, 1),
                                     &row_pitch, &slice_pitch, 0, NULL, NULL, NULL);
    assert_ptr_equal(mapped, host + 42);
    assert_int_equal(row_pitch, 8);
    assert_int_equal(slice_pitch, 32);
    assert_success(clEnqueueUnmapMemObject(session->queue, image, mapped, 0, NULL, NULL));
    assert_success(clFinish(session->queue));
    assert_success(clReleaseMemObject(image));
}

static void test_the_layers_of_a_1d_array_copy_to_the_rows_of_a_2d_image(void **state)
{
    struct session *session = *state;
    /* The last layer ends before its padding. */
    uint8_t host[2 * 8 + 4], read[6];
    count_up(host, sizeof host);
    cl_mem array = new_image(session, CL_MEM_COPY_HOST_PTR, bytes,
                             DESCRIBE(IMAGE1D_ARRAY, 4, .image_array_size = 3, .image_slice_pitch = 8), host);
    cl_mem flat = new_image(session, 0, bytes, DESCRIBE(IMAGE2D, 3, 2), NULL);
    cl_mem buffer = new_buffer(session, sizeof read, NULL);
    assert_success(
        clEnqueueFillImage(session->queue, flat, (cl_uint[4]){999}, XYZ(0, 0, 0), XYZ(3, 2, 1), 0, NULL, NULL));
    assert_success(
        clEnqueueCopyImage(session->queue, array, flat, XYZ(2, 1, 0), XYZ(1, 0, 0), XYZ(2, 2, 1), 0, NULL, NULL));
    assert_success(
        clEnqueueCopyImageToBuffer(session->queue, flat, buffer, XYZ(0, 0, 0), XYZ(3, 2, 1), 0, 0, NULL, NULL));
    read_buffer(session, buffer, sizeof read, read);
    assert_memory_equal(read, ((uint8_t[]){255, 10, 11, 255, 18, 19}), sizeof read);
    assert_int_equal(image_size_info(array, CL_IMAGE_HEIGHT), 0);
    assert_success(clReleaseMemObject(array));
    assert_success(clReleaseMemObject(flat));
    assert_success(clReleaseMemObject(buffer));
}

static void test_views_share_the_bytes_of_a_buffer_and_keep_it_alive(void **state)
{
    struct session *session = *state;
    uint8_t read[4];
    cl_mem buffer = new_buffer(session, 64, NULL);
    cl_image_desc description = DESCRIBE(IMAGE2D, 3, 4, .image_row_pitch = 16, .mem_object = buffer);
    cl_mem linear = new_image(session, 0, colors, description, NULL);
    description.mem_object = linear;
    cl_mem coded = new_image(session, 0, (cl_image_format){CL_sRGBA, CL_UNORM_INT8}, description, NULL);
    assert_int_equal(refusal(session, bytes, description, NULL), CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    assert_success(clReleaseMemObject(buffer));

    const float color[] = {0.5F, 0, 1, 0.5F};
    assert_success(clEnqueueFillImage(session->queue, coded, color, XYZ(2, 3, 0), XYZ(1, 1, 1), 0, NULL, NULL));
    assert_success(
        clEnqueueReadImage(session->queue, linear, CL_TRUE, XYZ(2, 3, 0), XYZ(1, 1, 1), 0, 0, read, 0, NULL, NULL));
    assert_memory_equal(read, ((uint8_t[]){188, 0, 255, 128}), sizeof read);
    assert_success(clReleaseMemObject(linear));
    assert_success(clReleaseMemObject(coded));
}

static void test_bad_descriptions_are_refused(void **state)
{
    struct session *session = *state;
    char host[64];
    cl_mem buffer = new_buffer(session, 64, NULL);
    const struct {
        cl_image_desc description;
        void *host;
        cl_int code;
    } cases[] = {
        {DESCRIBE(BUFFER, 4, 4), NULL, CL_INVALID_IMAGE_DESCRIPTOR},
        {DESCRIBE(IMAGE2D, 4, 0), NULL, CL_INVALID_IMAGE_SIZE},
        {DESCRIBE(IMAGE3D, 4, 4, SIZE_MAX), NULL, CL_INVALID_IMAGE_SIZE},
        {DESCRIBE(IMAGE2D, 4, 4, .image_row_pitch = 16), NULL, CL_INVALID_IMAGE_DESCRIPTOR},
        {DESCRIBE(IMAGE2D, 2, 2, .image_row_pitch = 9), host, CL_INVALID_IMAGE_DESCRIPTOR},
        {DESCRIBE(IMAGE2D, 2, 4, .image_row_pitch = SIZE_MAX / 2 + 1), host, CL_INVALID_IMAGE_SIZE},
        {DESCRIBE(IMAGE3D, 2, 2, 2, .image_slice_pitch = 8), host, CL_INVALID_IMAGE_DESCRIPTOR},
        {DESCRIBE(IMAGE2D, 4, 4, .num_mip_levels = 2), NULL, CL_INVALID_IMAGE_DESCRIPTOR},
        {DESCRIBE(IMAGE1D_BUFFER, 4), NULL, CL_INVALID_IMAGE_DESCRIPTOR},
        {DESCRIBE(IMAGE1D_BUFFER, 17, .mem_object = buffer), NULL, CL_INVALID_IMAGE_SIZE},
        {DESCRIBE(IMAGE3D, 2, 2, 2, .mem_object = buffer), NULL, CL_INVALID_IMAGE_DESCRIPTOR},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(refusal(session, colors, cases[i].description, cases[i].host), cases[i].code);
    assert_int_equal(refusal(session, (cl_image_format){CL_RGB, CL_FLOAT}, DESCRIBE(IMAGE1D, 4), NULL),
                     CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    assert_int_equal(refusal(session, (cl_image_format){CL_DEPTH, CL_FLOAT}, DESCRIBE(IMAGE1D, 4), NULL),
                     CL_IMAGE_FORMAT_NOT_SUPPORTED);
    assert_success(clReleaseMemObject(buffer));
}

static void test_bad_regions_are_refused(void **state)
{
    struct session *session = *state;
    cl_command_queue queue = session->queue;
    char host[64];
    cl_mem image = new_image(session, 0, colors, DESCRIBE(IMAGE2D, 4, 4), NULL);
    cl_mem other = new_image(session, CL_MEM_HOST_NO_ACCESS, bytes, DESCRIBE(IMAGE2D, 4, 4), NULL);
    cl_mem buffer = new_buffer(session, 63, NULL);
    const size_t *zero = XYZ(0, 0, 0), *all = XYZ(4, 4, 1), *part = XYZ(2, 2, 1);
    const size_t *regions[][2] = {
        {XYZ(1, 0, 0), all}, {XYZ(SIZE_MAX, 0, 0), part}, {XYZ(0, 0, 1), part}, {zero, XYZ(4, 0, 1)}, {zero, NULL}};
    for (size_t i = 0; i < sizeof regions / sizeof *regions; i++)
        assert_int_equal(clEnqueueReadImage(queue, image, 1, regions[i][0], regions[i][1], 0, 0, host, 0, NULL, NULL),
                         CL_INVALID_VALUE);
    assert_int_equal(clEnqueueWriteImage(queue, image, 1, zero, all, 15, 0, host, 0, NULL, NULL), CL_INVALID_VALUE);
    assert_int_equal(clEnqueueReadImage(queue, other, 1, zero, all, 0, 0, host, 0, NULL, NULL), CL_INVALID_OPERATION);
    assert_int_equal(clEnqueueFillImage(queue, buffer, host, zero, all, 0, NULL, NULL), CL_INVALID_MEM_OBJECT);
    assert_int_equal(clEnqueueCopyImage(queue, image, other, zero, zero, all, 0, NULL, NULL), CL_IMAGE_FORMAT_MISMATCH);
    assert_int_equal(clEnqueueCopyImage(queue, image, image, zero, XYZ(1, 1, 0), part, 0, NULL, NULL),
                     CL_MEM_COPY_OVERLAP);
    assert_int_equal(clEnqueueCopyBufferToImage(queue, buffer, image, 0, zero, all, 0, NULL, NULL), CL_INVALID_VALUE);
    assert_success(clReleaseMemObject(image));
    assert_success(clReleaseMemObject(other));
    assert_success(clReleaseMemObject(buffer));
}

static void test_samplers_keep_their_properties_and_refuse_bad_ones(void **state)
{
    struct session *session = *state;
    cl_int status;
    const cl_sampler_properties given[] = {CL_SAMPLER_FILTER_MODE, CL_FILTER_LINEAR, 0};
    cl_sampler sampler = clCreateSamplerWithProperties(session->context, given, &status);
    assert_success(status);
    cl_sampler_properties kept[3];
    cl_addressing_mode mode;
    assert_success(clGetSamplerInfo(sampler, CL_SAMPLER_PROPERTIES, sizeof kept, kept, NULL));
    assert_memory_equal(kept, given, sizeof given);
    assert_success(clGetSamplerInfo(sampler, CL_SAMPLER_ADDRESSING_MODE, sizeof mode, &mode, NULL));
    assert_int_equal(mode, CL_ADDRESS_CLAMP);
    assert_success(clReleaseSampler(sampler));

    const cl_sampler_properties bad[][5] = {
        {CL_SAMPLER_FILTER_MODE, CL_ADDRESS_CLAMP},
        {CL_SAMPLER_CONTEXT, 1},
        {CL_SAMPLER_NORMALIZED_COORDS, CL_TRUE, CL_SAMPLER_NORMALIZED_COORDS, CL_TRUE},
    };
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) {
        assert_null(clCreateSamplerWithProperties(session->context, bad[i], &status));
        assert_int_equal(status, CL_INVALID_VALUE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        session_test(test_reads_and_maps_follow_the_pitches_of_the_host_pointer),
        session_test(test_the_layers_of_a_1d_array_copy_to_the_rows_of_a_2d_image),
        session_test(test_views_share_the_bytes_of_a_buffer_and_keep_it_alive),
        session_test(test_bad_descriptions_are_refused),
        session_test(test_bad_regions_are_refused),
        session_test(test_samplers_keep_their_properties_and_refuse_bad_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
