/* Every entry point. Whoever expands a list defines its rows:
 *   OWN(name)               a function of that name
 *   ALIAS(name, function)   a function of another name
 *   TAGGED(name)            its own function, but no loader calls its slot, which holds the tag of cl_khr_icd 2.0
 *   ABSENT(name, function)  not offered; `function` fills its slot and refuses */
#pragma once

// clang-format off
/* In the order of the loader's dispatch table. */
#define DISPATCHED_ENTRY_POINTS \
    TAGGED(clGetPlatformIDs) OWN(clGetPlatformInfo) OWN(clGetDeviceIDs) OWN(clGetDeviceInfo) OWN(clCreateContext) \
    OWN(clCreateContextFromType) OWN(clRetainContext) OWN(clReleaseContext) OWN(clGetContextInfo) \
    OWN(clCreateCommandQueue) OWN(clRetainCommandQueue) OWN(clReleaseCommandQueue) OWN(clGetCommandQueueInfo) \
    OWN(clSetCommandQueueProperty) OWN(clCreateBuffer) OWN(clCreateImage2D) OWN(clCreateImage3D) \
    OWN(clRetainMemObject) OWN(clReleaseMemObject) OWN(clGetSupportedImageFormats) OWN(clGetMemObjectInfo) \
    OWN(clGetImageInfo) OWN(clCreateSampler) OWN(clRetainSampler) OWN(clReleaseSampler) OWN(clGetSamplerInfo) \
    OWN(clCreateProgramWithSource) OWN(clCreateProgramWithBinary) OWN(clRetainProgram) OWN(clReleaseProgram) \
    OWN(clBuildProgram) TAGGED(clUnloadCompiler) OWN(clGetProgramInfo) OWN(clGetProgramBuildInfo) OWN(clCreateKernel) \
    OWN(clCreateKernelsInProgram) OWN(clRetainKernel) OWN(clReleaseKernel) OWN(clSetKernelArg) OWN(clGetKernelInfo) \
    OWN(clGetKernelWorkGroupInfo) OWN(clWaitForEvents) OWN(clGetEventInfo) OWN(clRetainEvent) OWN(clReleaseEvent) \
    OWN(clGetEventProfilingInfo) OWN(clFlush) OWN(clFinish) OWN(clEnqueueReadBuffer) OWN(clEnqueueWriteBuffer) \
    OWN(clEnqueueCopyBuffer) OWN(clEnqueueReadImage) OWN(clEnqueueWriteImage) OWN(clEnqueueCopyImage) \
    OWN(clEnqueueCopyImageToBuffer) OWN(clEnqueueCopyBufferToImage) OWN(clEnqueueMapBuffer) OWN(clEnqueueMapImage) \
    OWN(clEnqueueUnmapMemObject) OWN(clEnqueueNDRangeKernel) OWN(clEnqueueTask) OWN(clEnqueueNativeKernel) \
    OWN(clEnqueueMarker) OWN(clEnqueueWaitForEvents) OWN(clEnqueueBarrier) OWN(clGetExtensionFunctionAddress) \
    OWN(clCreateFromGLBuffer) OWN(clCreateFromGLTexture2D) OWN(clCreateFromGLTexture3D) \
    OWN(clCreateFromGLRenderbuffer) OWN(clGetGLObjectInfo) OWN(clGetGLTextureInfo) OWN(clEnqueueAcquireGLObjects) \
    OWN(clEnqueueReleaseGLObjects) OWN(clGetGLContextInfoKHR) ABSENT(clGetDeviceIDsFromD3D10KHR, refuse) \
    ABSENT(clCreateFromD3D10BufferKHR, refuse_with_4_arguments) \
    ABSENT(clCreateFromD3D10Texture2DKHR, refuse_with_5_arguments) \
    ABSENT(clCreateFromD3D10Texture3DKHR, refuse_with_5_arguments) ABSENT(clEnqueueAcquireD3D10ObjectsKHR, refuse) \
    ABSENT(clEnqueueReleaseD3D10ObjectsKHR, refuse) OWN(clSetEventCallback) OWN(clCreateSubBuffer) \
    OWN(clSetMemObjectDestructorCallback) OWN(clCreateUserEvent) OWN(clSetUserEventStatus) \
    OWN(clEnqueueReadBufferRect) OWN(clEnqueueWriteBufferRect) OWN(clEnqueueCopyBufferRect) \
    ABSENT(clCreateSubDevicesEXT, refuse) ABSENT(clRetainDeviceEXT, refuse) ABSENT(clReleaseDeviceEXT, refuse) \
    OWN(clCreateEventFromGLsyncKHR) OWN(clCreateSubDevices) OWN(clRetainDevice) OWN(clReleaseDevice) \
    OWN(clCreateImage) OWN(clCreateProgramWithBuiltInKernels) OWN(clCompileProgram) OWN(clLinkProgram) \
    OWN(clUnloadPlatformCompiler) OWN(clGetKernelArgInfo) OWN(clEnqueueFillBuffer) OWN(clEnqueueFillImage) \
    OWN(clEnqueueMigrateMemObjects) OWN(clEnqueueMarkerWithWaitList) OWN(clEnqueueBarrierWithWaitList) \
    OWN(clGetExtensionFunctionAddressForPlatform) OWN(clCreateFromGLTexture) \
    ABSENT(clGetDeviceIDsFromD3D11KHR, refuse) ABSENT(clCreateFromD3D11BufferKHR, refuse_with_4_arguments) \
    ABSENT(clCreateFromD3D11Texture2DKHR, refuse_with_5_arguments) \
    ABSENT(clCreateFromD3D11Texture3DKHR, refuse_with_5_arguments) \
    ABSENT(clCreateFromDX9MediaSurfaceKHR, refuse_with_6_arguments) ABSENT(clEnqueueAcquireD3D11ObjectsKHR, refuse) \
    ABSENT(clEnqueueReleaseD3D11ObjectsKHR, refuse) ABSENT(clGetDeviceIDsFromDX9MediaAdapterKHR, refuse) \
    ABSENT(clEnqueueAcquireDX9MediaSurfacesKHR, refuse) ABSENT(clEnqueueReleaseDX9MediaSurfacesKHR, refuse) \
    ABSENT(clCreateFromEGLImageKHR, refuse_with_6_arguments) ABSENT(clEnqueueAcquireEGLObjectsKHR, refuse) \
    ABSENT(clEnqueueReleaseEGLObjectsKHR, refuse) ABSENT(clCreateEventFromEGLSyncKHR, refuse_with_4_arguments) \
    OWN(clCreateCommandQueueWithProperties) ABSENT(clCreatePipe, refuse_with_6_arguments) OWN(clGetPipeInfo) \
    OWN(clSVMAlloc) OWN(clSVMFree) OWN(clEnqueueSVMFree) OWN(clEnqueueSVMMemcpy) OWN(clEnqueueSVMMemFill) \
    OWN(clEnqueueSVMMap) OWN(clEnqueueSVMUnmap) OWN(clCreateSamplerWithProperties) OWN(clSetKernelArgSVMPointer) \
    OWN(clSetKernelExecInfo) ALIAS(clGetKernelSubGroupInfoKHR, clGetKernelSubGroupInfo) OWN(clCloneKernel) \
    OWN(clCreateProgramWithIL) OWN(clEnqueueSVMMigrateMem) OWN(clGetDeviceAndHostTimer) OWN(clGetHostTimer) \
    OWN(clGetKernelSubGroupInfo) OWN(clSetDefaultDeviceCommandQueue) OWN(clSetProgramReleaseCallback) \
    OWN(clSetProgramSpecializationConstant) OWN(clCreateBufferWithProperties) OWN(clCreateImageWithProperties) \
    OWN(clSetContextDestructorCallback) OWN(clGetKernelSuggestedLocalWorkSize)

/* Found only by name. */
#define EXTENSION_ENTRY_POINTS \
    ALIAS(clIcdGetPlatformIDsKHR, clGetPlatformIDs) OWN(clIcdGetFunctionAddressForPlatformKHR) \
    OWN(clIcdSetPlatformDispatchDataKHR) \
    ALIAS(clCreateCommandQueueWithPropertiesKHR, clCreateCommandQueueWithProperties) \
    ALIAS(clCreateProgramWithILKHR, clCreateProgramWithIL) \
    ALIAS(clGetKernelSuggestedLocalWorkSizeKHR, clGetKernelSuggestedLocalWorkSize) OWN(clSetKernelArgDevicePointerEXT) \
    OWN(clHostMemAllocINTEL) OWN(clDeviceMemAllocINTEL) OWN(clSharedMemAllocINTEL) OWN(clMemFreeINTEL) \
    OWN(clMemBlockingFreeINTEL) OWN(clGetMemAllocInfoINTEL) OWN(clSetKernelArgMemPointerINTEL) \
    OWN(clEnqueueMemFillINTEL) OWN(clEnqueueMemcpyINTEL) OWN(clEnqueueMemsetINTEL) OWN(clEnqueueMemAdviseINTEL) \
    OWN(clEnqueueMigrateMemINTEL) OWN(clCreateCommandBufferKHR) OWN(clFinalizeCommandBufferKHR) \
    OWN(clRetainCommandBufferKHR) OWN(clReleaseCommandBufferKHR) OWN(clEnqueueCommandBufferKHR) \
    OWN(clGetCommandBufferInfoKHR) ALIAS(clCommandBarrierWithWaitListKHR, record_barrier) \
    ALIAS(clCommandCopyBufferKHR, record_copy_buffer) ALIAS(clCommandCopyBufferRectKHR, record_copy_rectangle) \
    ALIAS(clCommandCopyBufferToImageKHR, record_copy_buffer_to_image) ALIAS(clCommandCopyImageKHR, record_copy_image) \
    ALIAS(clCommandCopyImageToBufferKHR, record_copy_image_to_buffer) \
    ALIAS(clCommandFillBufferKHR, record_fill_buffer) ALIAS(clCommandFillImageKHR, record_fill_image) \
    ALIAS(clCommandNDRangeKernelKHR, record_launch) ALIAS(clCommandSVMMemcpyKHR, record_copy_pointers) \
    ALIAS(clCommandSVMMemFillKHR, record_fill_pointer) OWN(clExplainKernelWEFT) \
    OWN(clRedirectIncludesWEFT) OWN(clBuildOfflineWEFT)
// clang-format on
