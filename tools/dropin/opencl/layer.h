/* How the parts of the layer fill its dispatch table. A slot that is left NULL passes through. */
#ifndef HYWAIT_TOOLS_DROPIN_OPENCL_LAYER_H
#define HYWAIT_TOOLS_DROPIN_OPENCL_LAYER_H

#include "engine/opencl/source.h"

/* Asks the driver for a value of fixed size. True if it answered. */
#define GET(call, object, name, value) \
    (hywait__cl.call(object, name, sizeof(value), &(value), NULL) == CL_SUCCESS)

void intercept_queues(cl_icd_dispatch *table);
void intercept_kernels(cl_icd_dispatch *table);
void intercept_commands(cl_icd_dispatch *table);
void intercept_transfers(cl_icd_dispatch *table);
void intercept_waits(cl_icd_dispatch *table);
void intercept_releases(cl_icd_dispatch *table);
void intercept_callbacks(cl_icd_dispatch *table);
void intercept_extensions(cl_icd_dispatch *table);

#endif
