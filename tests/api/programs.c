/* The states of program objects, and the error that each misuse gets. */
#include "support.h"

#include <string.h>

static const char *good = "kernel void a(global int *out) { *out = 1; } kernel void b() {}";

static cl_program from_source(const struct session *session, const char *source)
{
    cl_int status;
    cl_program program = clCreateProgramWithSource(session->context, 1, &source, NULL, &status);
    assert_success(status);
    return program;
}

static void assert_state(const struct session *session, cl_program program, cl_build_status status,
                         cl_program_binary_type type)
{
    cl_build_status own_status;
    cl_program_binary_type own_type;
    assert_success(
        clGetProgramBuildInfo(program, session->device, CL_PROGRAM_BUILD_STATUS, sizeof own_status, &own_status, NULL));
    assert_success(
        clGetProgramBuildInfo(program, session->device, CL_PROGRAM_BINARY_TYPE, sizeof own_type, &own_type, NULL));
    assert_int_equal(own_status, status);
    assert_int_equal(own_type, type);
}

static void count_call(cl_program program, void *count)
{
    assert_non_null(program);
    ++*(int *)count;
}

static void test_creation_checks_its_arguments(void **state)
{
    struct session *session = *state;
    cl_int status, own_status;
    const char *missing = NULL;
    assert_null(clCreateProgramWithSource(session->context, 0, &good, NULL, &status));
    assert_int_equal(status, CL_INVALID_VALUE);
    assert_null(clCreateProgramWithSource(session->context, 1, &missing, NULL, &status));
    assert_int_equal(status, CL_INVALID_VALUE);
    assert_null(clCreateProgramWithIL(session->context, good, strlen(good), &status));
    assert_int_equal(status, CL_INVALID_VALUE);
    assert_null(clCreateProgramWithBuiltInKernels(session->context, 1, &session->device, "a", &status));
    assert_int_equal(status, CL_INVALID_VALUE);

    const unsigned char *binary = (const unsigned char *)good;
    for (size_t length = 0; length < 2; length++) {
        assert_null(
            clCreateProgramWithBinary(session->context, 1, &session->device, &length, &binary, &own_status, &status));
        assert_int_equal(status, length ? CL_INVALID_BINARY : CL_INVALID_VALUE);
        assert_int_equal(own_status, status);
    }
}

static void test_source_comes_back_joined_and_without_nuls(void **state)
{
    struct session *session = *state;
    const char *strings[] = {"one\0", "two", "three"};
    cl_program program = clCreateProgramWithSource(session->context, 3, strings, (size_t[]){4, 0, 2}, NULL);
    char text[16];
    size_t size;
    assert_success(clGetProgramInfo(program, CL_PROGRAM_SOURCE, sizeof text, text, &size));
    assert_string_equal(text, "onetwoth");
    assert_int_equal(size, 9);
    assert_success(clGetProgramInfo(program, CL_PROGRAM_IL, sizeof text, text, &size));
    assert_int_equal(size, 0);
    assert_success(clReleaseProgram(program));
}

static void test_kernels_hold_off_another_build(void **state)
{
    struct session *session = *state;
    cl_program program = from_source(session, good);
    char names[8];
    int calls = 0;
    assert_state(session, program, CL_BUILD_NONE, CL_PROGRAM_BINARY_TYPE_NONE);
    assert_int_equal(clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, sizeof names, names, NULL),
                     CL_INVALID_PROGRAM_EXECUTABLE);
    assert_int_equal(clBuildProgram(program, 1, NULL, NULL, NULL, NULL), CL_INVALID_VALUE);
    assert_int_equal(clBuildProgram(program, 0, NULL, NULL, NULL, &calls), CL_INVALID_VALUE);

    assert_success(clBuildProgram(program, 0, NULL, NULL, count_call, &calls));
    assert_success(clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, sizeof names, names, NULL));
    assert_string_equal(names, "a;b");
    cl_kernel kernel = clCreateKernel(program, "a", NULL);
    assert_int_equal(clBuildProgram(program, 0, NULL, NULL, count_call, &calls), CL_INVALID_OPERATION);
    assert_state(session, program, CL_BUILD_SUCCESS, CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
    assert_success(clReleaseKernel(kernel));

    assert_int_equal(clBuildProgram(program, 0, NULL, "-Dout=", count_call, &calls), CL_BUILD_PROGRAM_FAILURE);
    assert_state(session, program, CL_BUILD_ERROR, CL_PROGRAM_BINARY_TYPE_NONE);
    assert_null(clCreateKernel(program, "a", NULL));
    assert_int_equal(calls, 2);
    assert_success(clReleaseProgram(program));
}

static cl_program link_one(const struct session *session, cl_program input, const char *options, cl_int expected)
{
    cl_int status;
    cl_program program = clLinkProgram(session->context, 0, NULL, options, 1, &input, NULL, NULL, &status);
    assert_int_equal(status, expected);
    return program;
}

static void test_compile_and_link_have_errors_of_their_own(void **state)
{
    struct session *session = *state;
    cl_program unit = from_source(session, "void absent(void); kernel void k() { absent(); }");
    assert_null(link_one(session, unit, NULL, CL_INVALID_OPERATION));
    assert_int_equal(clCompileProgram(unit, 0, NULL, "-x", 0, NULL, NULL, NULL, NULL), CL_INVALID_COMPILER_OPTIONS);
    assert_int_equal(clCompileProgram(unit, 0, NULL, "-Dk=", 0, NULL, NULL, NULL, NULL), CL_COMPILE_PROGRAM_FAILURE);
    assert_int_equal(clCompileProgram(unit, 0, NULL, NULL, 1, &unit, NULL, NULL, NULL), CL_INVALID_VALUE);
    assert_success(clCompileProgram(unit, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    assert_state(session, unit, CL_BUILD_SUCCESS, CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT);
    assert_null(clCreateKernel(unit, "k", NULL));
    assert_null(link_one(session, unit, "-enable-link-options", CL_INVALID_LINKER_OPTIONS));

    cl_program library = link_one(session, unit, "-create-library -enable-link-options", CL_SUCCESS);
    assert_state(session, library, CL_BUILD_SUCCESS, CL_PROGRAM_BINARY_TYPE_LIBRARY);
    assert_int_equal(clBuildProgram(library, 0, NULL, NULL, NULL, NULL), CL_INVALID_OPERATION);

    cl_program failed = link_one(session, library, NULL, CL_LINK_PROGRAM_FAILURE);
    char log[256];
    assert_success(clGetProgramBuildInfo(failed, session->device, CL_PROGRAM_BUILD_LOG, sizeof log, log, NULL));
    assert_non_null(strstr(log, "'absent'"));
    assert_success(clReleaseProgram(failed));
    assert_success(clReleaseProgram(library));
    assert_success(clReleaseProgram(unit));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        session_test(test_creation_checks_its_arguments),
        session_test(test_source_comes_back_joined_and_without_nuls),
        session_test(test_kernels_hold_off_another_build),
        session_test(test_compile_and_link_have_errors_of_their_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
