/* The engine's only route to OpenCL. */
#ifndef HYWAIT_ENGINE_OPENCL_CL_H
#define HYWAIT_ENGINE_OPENCL_CL_H

#include <CL/cl_icd.h>

/* The layer fills this from the table beneath it, and so may a simulation, before the first call.
 */
extern cl_icd_dispatch hywait__cl;

/* Otherwise this fills it from the loader. Call it before using the table. */
int hywait__cl_load(void);

/*
 * The layer answers clGetExtensionFunctionAddressForPlatform for this name with a function of this
 * type. A library in the same process then makes its waits through the table that it returns, the
 * one beneath the layer, so that each wait is handled once.
 */
#define HYWAIT__BENEATH_LAYER "clGetDispatchBeneathLayer2HYWAIT"
/* Release 0.1 knows only this name, and its library polls through the layer all the same. */
#define HYWAIT__OLD_BENEATH_LAYER "clGetDispatchBeneathLayerHYWAIT"
typedef const cl_icd_dispatch *(*hywait__beneath_layer_fn)(void);

/* Called before the first wait on each platform: looks for the layer. */
void hywait__cl_meet_platform(cl_platform_id platform);

/* The table for calls that the layer would take for the program's own waits. */
const cl_icd_dispatch *hywait__cl_waits(void);

#endif
