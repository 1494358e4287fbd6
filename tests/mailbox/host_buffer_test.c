/* The host's side of NVIDIA's route, on PoCL made to look like that driver. */
#include "engine/opencl/cl.h"
#include "tests/mailbox/server.h"

#include <string.h>

static cl_int CL_API_CALL describe_as_nvidia(cl_device_id device, cl_device_info name, size_t size,
                                             void *value, size_t *size_used)
{
    cl_int code = clGetDeviceInfo(device, name, size, value, size_used);
    if (value && name == CL_DEVICE_SVM_CAPABILITIES)
        *(cl_device_svm_capabilities *)value = CL_DEVICE_SVM_COARSE_GRAIN_BUFFER;
    return code;
}

static cl_mem CL_API_CALL create_buffer_nv(cl_context context, cl_mem_flags flags,
                                           cl_bitfield location, size_t size, void *host,
                                           cl_int *code)
{
    REQUIRE(location == 1);
    return clCreateBuffer(context, flags | CL_MEM_ALLOC_HOST_PTR, size, host, code);
}

static void *CL_API_CALL find_extension(cl_platform_id platform, const char *name)
{
    (void)platform;
    return strcmp(name, "clCreateBufferNV") == 0 ? (void *)create_buffer_nv : NULL;
}

static struct server prepare_as_nvidia(void)
{
    struct server server = server_prepare("serve", "balanced", 0);
    REQUIRE_OK(hywait__cl_load());
    hywait__cl.clGetDeviceInfo = describe_as_nvidia;
    hywait__cl.clGetExtensionFunctionAddressForPlatform = find_extension;
    return server;
}

Test(host_buffer, carries_messages_while_it_is_mapped)
{
    struct server server = prepare_as_nvidia();
    server_connect(&server, DEFAULTS);
    cl_mem buffer = server.mailbox->shared.buffer;
    cr_assert_not_null(buffer);
    server_exchange(&server, 16);
    server_exchange(&server, HYWAIT_MAX_MESSAGE);
    server_close(&server);
}

/* As on a driver that copies when it maps: the kernel sees none of what the host then writes. */
static cl_int CL_API_CALL bind_a_copy(cl_kernel kernel, cl_uint index, size_t size,
                                      const void *value)
{
    static struct {
        hywait_wire wire;
        hywait__wire_slot slot;
    } copy = {.wire.slot_count = 1};
    (void)size;
    (void)value;
    return clSetKernelArgSVMPointer(kernel, index, &copy);
}

Test(host_buffer, open_fails_if_the_kernel_sees_a_copy)
{
    struct server server = prepare_as_nvidia();
    hywait__cl.clSetKernelArg = bind_a_copy;
    cr_assert_eq(hywait_mailbox_open(server.queue, server.kernel, NULL, soon(), &server.mailbox),
                 -EPIPE);
    cr_assert(strstr(hywait_last_error(), "shared memory"));
    server_close(&server);
}
