/* The entry points through which a loader finds the layer. */
#pragma GCC visibility push(default)
#include <CL/cl_layer.h>

/* From revision 1.0.1 of cl_loader_layers, which older headers lack. */
cl_int clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch *beneath, cl_uint *own_count,
                                 const cl_icd_dispatch **own, const cl_properties *properties);
cl_int clDeinitLayer(void);
#pragma GCC visibility pop

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tools/dropin/opencl/hazards.h"
#include "tools/dropin/opencl/layer.h"
#include "tools/dropin/settings.h"
#include "tools/dropin/stream.h"

#define LAYER_NAME "hywait"
#define SLOTS (sizeof(cl_icd_dispatch) / sizeof(void *))
/* The engine needs the calls of OpenCL 1.2. */
#define LEAST_SLOTS (offsetof(cl_icd_dispatch, clCreateFromGLTexture) / sizeof(void *))

static cl_icd_dispatch table;

static void (*const parts[])(cl_icd_dispatch *) = {
    intercept_queues, intercept_kernels,  intercept_commands,  intercept_transfers,
    intercept_waits,  intercept_releases, intercept_callbacks, intercept_extensions,
};

cl_int clGetLayerInfo(cl_layer_info param_name, size_t param_value_size, void *param_value,
                      size_t *param_value_size_ret)
{
    static const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    static const char name[] = LAYER_NAME;
    bool wants_name = param_name == CL_LAYER_NAME;
    size_t size = wants_name ? sizeof name : sizeof version;
    if ((!wants_name && param_name != CL_LAYER_API_VERSION) ||
        (param_value && param_value_size < size))
        return CL_INVALID_VALUE;
    if (param_value)
        memcpy(param_value, wants_name ? (const void *)name : &version, size);
    if (param_value_size_ret)
        *param_value_size_ret = size;
    return CL_SUCCESS;
}

/* ocl-icd cuts OPENCL_LAYERS at its first colon, which would cost children the user's layers. */
static void restore_layer_list(void)
{
    const char *whole = secure_getenv(LAYERS_COPY_VARIABLE), *cut = getenv("OPENCL_LAYERS");
    if (whole && cut && strncmp(whole, cut, strlen(cut)) == 0 && whole[strlen(cut)] == ':')
        setenv("OPENCL_LAYERS", whole, 1);
}

/* The object that holds the code, opened so that it is never unloaded; or NULL. */
static void *pin_owner(const void *code)
{
    Dl_info owner;
    return dladdr(code, &owner) ? dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

/* Two installations may both be listed, and each wait must be handled once. */
static bool is_hywait(const cl_icd_dispatch *beneath)
{
    void *owner = pin_owner((const void *)beneath->clFinish);
    pfn_clGetLayerInfo describe = owner ? (pfn_clGetLayerInfo)dlsym(owner, "clGetLayerInfo") : NULL;
    char name[sizeof LAYER_NAME] = "";
    return describe && describe(CL_LAYER_NAME, sizeof name, name, NULL) == CL_SUCCESS &&
           strncmp(name, LAYER_NAME, sizeof name) == 0;
}

static void start(void)
{
    restore_layer_list();
    hywait__work_may_be_held = user_events_are_unset;
    drop_in_start();
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        parts[i](&table);
}

/*
 * A process may hold several loaders, such as the system's and a bundled one. The first to come
 * lends its table to all: a loader finds the driver from the handle, and the calls that it answers
 * by itself are not intercepted. It is kept loaded, since the table outlives a dlclose.
 */
cl_int clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                   cl_uint *num_entries_ret, const cl_icd_dispatch **layer_dispatch_ret)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static cl_uint slots;
    if (!target_dispatch || !num_entries_ret || !layer_dispatch_ret || num_entries < LEAST_SLOTS)
        return CL_INVALID_VALUE;
    if (is_hywait(target_dispatch))
        return CL_INVALID_OPERATION;

    pthread_mutex_lock(&lock);
    if (!slots) {
        slots = num_entries < SLOTS ? num_entries : (cl_uint)SLOTS;
        memcpy(&hywait__cl, target_dispatch, slots * sizeof(void *));
        pin_owner((const void *)hywait__cl.clGetPlatformIDs);
        start();
    }
    pthread_mutex_unlock(&lock);
    *num_entries_ret = slots;
    *layer_dispatch_ret = &table;
    return CL_SUCCESS;
}

cl_int clInitLayerWithProperties(cl_uint count, const cl_icd_dispatch *beneath, cl_uint *own_count,
                                 const cl_icd_dispatch **own, const cl_properties *properties)
{
    (void)properties;
    return clInitLayer(count, beneath, own_count, own);
}

/* The layer is never unloaded, so it has nothing to take down. */
cl_int clDeinitLayer(void)
{
    return CL_SUCCESS;
}
