/* The dispatch table. Whatever no file serves answers CL_INVALID_OPERATION. */
#include "tools/simgpu/driver.h"

#include <pthread.h>
#include <string.h>

typedef void (*any_function)(void);

static cl_icd_dispatch table;

static cl_int refuse(void)
{
    return CL_INVALID_OPERATION;
}

/* A call that gives a handle has its error last, after so many other arguments. */
#define ANY(name) SIM_IGNORED intptr_t name
#define REFUSE_AFTER(count, ...)                                  \
    static void *refuse_after_##count(__VA_ARGS__, cl_int *error) \
    {                                                             \
        return sim_result(NULL, CL_INVALID_OPERATION, error);     \
    }
REFUSE_AFTER(2, ANY(a), ANY(b))
REFUSE_AFTER(3, ANY(a), ANY(b), ANY(c))
REFUSE_AFTER(4, ANY(a), ANY(b), ANY(c), ANY(d))
REFUSE_AFTER(5, ANY(a), ANY(b), ANY(c), ANY(d), ANY(e))
REFUSE_AFTER(8, ANY(a), ANY(b), ANY(c), ANY(d), ANY(e), ANY(f), ANY(g), ANY(h))
REFUSE_AFTER(9, ANY(a), ANY(b), ANY(c), ANY(d), ANY(e), ANY(f), ANY(g), ANY(h), ANY(i))
#define REFUSE(slot, count) table.slot = (cl_api_##slot)(any_function)refuse_after_##count

static void refuse_everything(void)
{
    const any_function function = (any_function)refuse;
    for (size_t offset = 0; offset < sizeof table; offset += sizeof function)
        memcpy((char *)&table + offset, &function, sizeof function);
    REFUSE(clCreateSamplerWithProperties, 2);
    REFUSE(clCreateEventFromGLsyncKHR, 2);
    REFUSE(clCreateProgramWithIL, 3);
    REFUSE(clCreateFromGLBuffer, 3);
    REFUSE(clCreateFromGLRenderbuffer, 3);
    REFUSE(clCreateEventFromEGLSyncKHR, 3);
    REFUSE(clCreateSampler, 4);
    REFUSE(clCreateProgramWithBuiltInKernels, 4);
    REFUSE(clCreatePipe, 5);
    REFUSE(clCreateFromGLTexture, 5);
    REFUSE(clCreateFromGLTexture2D, 5);
    REFUSE(clCreateFromGLTexture3D, 5);
    REFUSE(clCreateFromEGLImageKHR, 5);
    REFUSE(clLinkProgram, 8);
    REFUSE(clCreateImage3D, 9);
}

static void start_driver(void)
{
    sim_prepare_threads();
    refuse_everything();
    sim_serve_platform(&table);
    sim_serve_devices(&table);
    sim_serve_contexts(&table);
    sim_serve_queues(&table);
    sim_serve_events(&table);
    sim_serve_callbacks(&table);
    sim_serve_memory(&table);
    sim_serve_images(&table);
    sim_serve_buffer_transfers(&table);
    sim_serve_maps(&table);
    sim_serve_svm(&table);
    sim_serve_programs(&table);
    sim_serve_kernels(&table);
    sim_serve_launches(&table);
}

const cl_icd_dispatch *simgpu_dispatch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_driver);
    return &table;
}
