/* The devices, and what they claim to be. */
#include "tools/simgpu/driver.h"

#include <stdio.h>
#include <string.h>

static struct _cl_device_id all_devices[SIMGPU_MAX_DEVICES];

#define FLOATS (CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN | CL_FP_DENORM | CL_FP_FMA)
#define WORD(name, value)                        \
    {                                            \
        CL_DEVICE_##name, sizeof(cl_uint), value \
    }
#define LONG(name, value)                         \
    {                                             \
        CL_DEVICE_##name, sizeof(cl_ulong), value \
    }
#define SIZE(name, value)                       \
    {                                           \
        CL_DEVICE_##name, sizeof(size_t), value \
    }
#define NONE(name)             \
    {                          \
        CL_DEVICE_##name, 0, 0 \
    }
#define WIDTH(type, value) \
    WORD(PREFERRED_VECTOR_WIDTH_##type, value), WORD(NATIVE_VECTOR_WIDTH_##type, value)

/* clang-format off */
static const struct {
    cl_device_info name;
    size_t size;
    cl_ulong value;
} numbers[] = {
    WORD(VENDOR_ID, 0), WORD(AVAILABLE, 1),
    WORD(NUMERIC_VERSION, CL_MAKE_VERSION(3, 0, 0)), WORD(REFERENCE_COUNT, 1),
    WORD(COMPILER_AVAILABLE, 1), WORD(LINKER_AVAILABLE, 0), WORD(ENDIAN_LITTLE, 1),
    WORD(ADDRESS_BITS, 64), WORD(MAX_COMPUTE_UNITS, 8), WORD(MAX_CLOCK_FREQUENCY, 1000),
    WORD(MAX_WORK_ITEM_DIMENSIONS, 3), SIZE(MAX_WORK_GROUP_SIZE, SIM_MAX_GROUP),
    SIZE(PREFERRED_WORK_GROUP_SIZE_MULTIPLE, 32), SIZE(MAX_PARAMETER_SIZE, 1024),
    WIDTH(CHAR, 1), WIDTH(SHORT, 1), WIDTH(INT, 1), WIDTH(LONG, 1), WIDTH(FLOAT, 1),
    WIDTH(DOUBLE, 0), WIDTH(HALF, 0), LONG(SINGLE_FP_CONFIG, FLOATS), LONG(DOUBLE_FP_CONFIG, 0),

    LONG(MAX_MEM_ALLOC_SIZE, SIM_MAX_ALLOCATION), LONG(GLOBAL_MEM_SIZE, 4ULL * SIM_MAX_ALLOCATION),
    WORD(MEM_BASE_ADDR_ALIGN, 8ULL * SIM_ALIGNMENT), WORD(MIN_DATA_TYPE_ALIGN_SIZE, SIM_ALIGNMENT),
    WORD(GLOBAL_MEM_CACHE_TYPE, CL_NONE), WORD(GLOBAL_MEM_CACHELINE_SIZE, 128),
    LONG(GLOBAL_MEM_CACHE_SIZE, 0), LONG(MAX_CONSTANT_BUFFER_SIZE, 65536),
    WORD(MAX_CONSTANT_ARGS, 8), WORD(LOCAL_MEM_TYPE, CL_LOCAL), LONG(LOCAL_MEM_SIZE, 49152),
    WORD(ERROR_CORRECTION_SUPPORT, 0), WORD(HOST_UNIFIED_MEMORY, 0),
    LONG(SVM_CAPABILITIES, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER),

    WORD(IMAGE_SUPPORT, 1), WORD(MAX_READ_IMAGE_ARGS, 128), WORD(MAX_WRITE_IMAGE_ARGS, 8),
    SIZE(IMAGE2D_MAX_WIDTH, SIM_MAX_IMAGE_SIDE), SIZE(IMAGE2D_MAX_HEIGHT, SIM_MAX_IMAGE_SIDE),

    LONG(EXECUTION_CAPABILITIES, CL_EXEC_KERNEL), LONG(QUEUE_PROPERTIES, SIM_QUEUE_PROPERTIES),
    SIZE(PROFILING_TIMER_RESOLUTION, 1), SIZE(PRINTF_BUFFER_SIZE, 1 << 20),
    WORD(PREFERRED_INTEROP_USER_SYNC, 1),
    LONG(ATOMIC_MEMORY_CAPABILITIES,
         CL_DEVICE_ATOMIC_ORDER_RELAXED | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP),
    LONG(ATOMIC_FENCE_CAPABILITIES, CL_DEVICE_ATOMIC_ORDER_RELAXED |
         CL_DEVICE_ATOMIC_ORDER_ACQ_REL | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP),

    /* What it lacks. */
    SIZE(IMAGE3D_MAX_WIDTH, 0), SIZE(IMAGE3D_MAX_HEIGHT, 0), SIZE(IMAGE3D_MAX_DEPTH, 0),
    SIZE(IMAGE_MAX_BUFFER_SIZE, 0), SIZE(IMAGE_MAX_ARRAY_SIZE, 0), WORD(MAX_SAMPLERS, 0),
    WORD(IMAGE_PITCH_ALIGNMENT, 0), WORD(IMAGE_BASE_ADDRESS_ALIGNMENT, 0),
    WORD(MAX_READ_WRITE_IMAGE_ARGS, 0), SIZE(PARENT_DEVICE, 0), WORD(PARTITION_MAX_SUB_DEVICES, 0),
    SIZE(PARTITION_PROPERTIES, 0), LONG(PARTITION_AFFINITY_DOMAIN, 0), NONE(PARTITION_TYPE),
    SIZE(MAX_GLOBAL_VARIABLE_SIZE, 0), SIZE(GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE, 0),
    LONG(QUEUE_ON_DEVICE_PROPERTIES, 0), WORD(QUEUE_ON_DEVICE_PREFERRED_SIZE, 0),
    WORD(QUEUE_ON_DEVICE_MAX_SIZE, 0), WORD(MAX_ON_DEVICE_QUEUES, 0),
    WORD(MAX_ON_DEVICE_EVENTS, 0), LONG(DEVICE_ENQUEUE_CAPABILITIES, 0), WORD(PIPE_SUPPORT, 0),
    WORD(MAX_PIPE_ARGS, 0), WORD(PIPE_MAX_ACTIVE_RESERVATIONS, 0), WORD(PIPE_MAX_PACKET_SIZE, 0),
    WORD(PREFERRED_PLATFORM_ATOMIC_ALIGNMENT, 0), WORD(PREFERRED_GLOBAL_ATOMIC_ALIGNMENT, 0),
    WORD(PREFERRED_LOCAL_ATOMIC_ALIGNMENT, 0), WORD(MAX_NUM_SUB_GROUPS, 0),
    WORD(SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS, 0), WORD(NON_UNIFORM_WORK_GROUP_SUPPORT, 0),
    WORD(WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT, 0), WORD(GENERIC_ADDRESS_SPACE_SUPPORT, 0),
    NONE(ILS_WITH_VERSION), NONE(BUILT_IN_KERNELS_WITH_VERSION), NONE(OPENCL_C_FEATURES),
};
/* clang-format on */

static cl_int number_info(cl_device_info name, SIM_INFO_PARAMETERS)
{
    for (size_t i = 0; i < SIM_COUNT(numbers); i++) {
        if (numbers[i].name != name)
            continue;
        if (numbers[i].size == sizeof(cl_uint))
            return SIM_ANSWER(cl_uint, (cl_uint)numbers[i].value);
        return SIM_ANSWER_BYTES(&numbers[i].value, numbers[i].size);
    }
    return CL_INVALID_VALUE;
}

/* These are the platform's own answers. */
static cl_platform_info platform_name_for(cl_device_info name)
{
    switch (name) {
    case CL_DEVICE_VENDOR:
        return CL_PLATFORM_VENDOR;
    case CL_DEVICE_PROFILE:
        return CL_PLATFORM_PROFILE;
    case CL_DEVICE_VERSION:
        return CL_PLATFORM_VERSION;
    case CL_DEVICE_EXTENSIONS:
        return CL_PLATFORM_EXTENSIONS;
    case CL_DEVICE_EXTENSIONS_WITH_VERSION:
        return CL_PLATFORM_EXTENSIONS_WITH_VERSION;
    default:
        return 0;
    }
}

static cl_device_type device_type(void)
{
    return sim.quirks.cpu_device ? CL_DEVICE_TYPE_CPU : CL_DEVICE_TYPE_GPU;
}

static cl_int device_info(cl_device_id device, cl_device_info name, SIM_INFO_PARAMETERS)
{
    static const size_t item_sizes[] = {SIM_MAX_GROUP, SIM_MAX_GROUP, SIM_MAX_GROUP};
    static const cl_name_version language = {CL_MAKE_VERSION(1, 2, 0), "OpenCL C"};
    char text[512];
    SIM_CALL;
    if (!sim_is(device, SIM_DEVICE_ID))
        return CL_INVALID_DEVICE;
    if (platform_name_for(name))
        return simgpu_dispatch()->clGetPlatformInfo(NULL, platform_name_for(name), info_size, info,
                                                    info_size_ret);
    switch (name) {
    case CL_DEVICE_TYPE:
        return SIM_ANSWER(cl_device_type, device_type());
    case CL_DEVICE_NAME:
        snprintf(text, sizeof text, "Simulated GPU %td", device - all_devices);
        return SIM_ANSWER_TEXT(text);
    case CL_DRIVER_VERSION: /* Other quirks make another driver. */
        sim_describe_quirks(text, sizeof text);
        return SIM_ANSWER_TEXT(text);
    case CL_DEVICE_OPENCL_C_VERSION:
        return SIM_ANSWER_TEXT("OpenCL C 1.2 simgpu");
    case CL_DEVICE_OPENCL_C_ALL_VERSIONS:
        return SIM_ANSWER_BYTES(&language, sizeof language);
    case CL_DEVICE_BUILT_IN_KERNELS:
    case CL_DEVICE_IL_VERSION:
    case CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED:
        return SIM_ANSWER_TEXT("");
    case CL_DEVICE_PLATFORM:
        return SIM_ANSWER(cl_platform_id, sim_platform());
    case CL_DEVICE_MAX_WORK_ITEM_SIZES:
        return SIM_ANSWER_BYTES(item_sizes, sizeof item_sizes);
    default:
        return number_info(name, info_size, info, info_size_ret);
    }
}

static cl_int list_devices(cl_device_type type, cl_uint room, cl_device_id *devices, cl_uint *count)
{
    if (type != CL_DEVICE_TYPE_ALL && (type == 0 || type >= 2UL * CL_DEVICE_TYPE_CUSTOM))
        return CL_INVALID_DEVICE_TYPE;
    cl_uint found = type & device_type() ? sim.quirks.devices : type & CL_DEVICE_TYPE_DEFAULT;
    for (cl_uint i = 0; devices && i < found && i < room; i++)
        devices[i] = &all_devices[i];
    if (count)
        *count = found;
    return found ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

static cl_int get_devices(cl_platform_id platform, cl_device_type type, cl_uint room,
                          cl_device_id *devices, cl_uint *count)
{
    SIM_CALL;
    if (platform && platform != sim_platform())
        return CL_INVALID_PLATFORM;
    if ((devices && !room) || (!devices && !count))
        return CL_INVALID_VALUE;
    return list_devices(type, room, devices, count);
}

static cl_int check_device(cl_device_id device)
{
    return sim_is(device, SIM_DEVICE_ID) ? CL_SUCCESS : CL_INVALID_DEVICE;
}

cl_device_id sim_device(unsigned index)
{
    return &all_devices[index];
}

void sim_forget_device_times(void)
{
    for (size_t i = 0; i < SIM_COUNT(all_devices); i++)
        all_devices[i].free_ns = 0;
}

void sim_serve_devices(cl_icd_dispatch *table)
{
    for (size_t i = 0; i < SIM_COUNT(all_devices); i++)
        all_devices[i].object = (struct sim_object){.dispatch = table, .kind = SIM_DEVICE_ID};
    table->clGetDeviceIDs = get_devices;
    table->clGetDeviceInfo = device_info;
    table->clRetainDevice = check_device;
    table->clReleaseDevice = check_device;
}
