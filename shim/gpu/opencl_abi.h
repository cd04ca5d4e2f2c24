/* The parts of OpenCL's binary interface that the layer uses. A test compares them with CL/. */
#pragma once

enum {
    OPENCL_INVALID_VALUE = -30,
    OPENCL_LAYER_API_VERSION = 0x4240,
    OPENCL_LAYER_NAME = 0x4241,
    OPENCL_LAYER_API_VERSION_100 = 100,
    OPENCL_PLATFORM_VERSION = 0x0901,
    OPENCL_DEVICE_TYPE = 0x1000,
    OPENCL_DEVICE_PLATFORM = 0x1031,
    OPENCL_DEVICE_PARENT_DEVICE = 0x1042,
    OPENCL_DEVICE_TYPE_CPU = 2,
    OPENCL_CONTEXT_DEVICES = 0x1081,
    OPENCL_QUEUE_DEVICE = 0x1091,
    OPENCL_MEM_FLAGS = 0x1101,
    OPENCL_MEM_SIZE = 0x1102,
    OPENCL_MEM_ASSOCIATED_MEMOBJECT = 0x1107,
    OPENCL_MEM_USE_HOST_PTR = 8,
};

#define OPENCL_DEVICE_TYPE_ALL 0xffffffffU

/* Places in a loader's dispatch table. */
enum {
    SLOT_clGetPlatformInfo = 1,
    SLOT_clGetDeviceIDs = 2,
    SLOT_clGetDeviceInfo = 3,
    SLOT_clGetContextInfo = 8,
    SLOT_clGetCommandQueueInfo = 12,
    SLOT_clGetMemObjectInfo = 20,
    SLOT_clSetMemObjectDestructorCallback = 83,
    SLOT_COUNT = 149,
};
