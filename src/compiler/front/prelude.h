/* What OpenCL C declares beyond Clang's own tables and opencl-c-base.h. This header is OpenCL C. Every build parses it,
 * so long lists belong under the macro of their extension. */
