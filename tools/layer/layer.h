/* How the parts of the layer fill its dispatch table. A slot that is left NULL passes through. */
#ifndef HYWAIT_TOOLS_LAYER_LAYER_H
#define HYWAIT_TOOLS_LAYER_LAYER_H

#include "engine/cl.h"

void intercept_queues(cl_icd_dispatch *table);
void intercept_kernels(cl_icd_dispatch *table);
void intercept_commands(cl_icd_dispatch *table);
void intercept_transfers(cl_icd_dispatch *table);
void intercept_waits(cl_icd_dispatch *table);
void intercept_callbacks(cl_icd_dispatch *table);
void intercept_extensions(cl_icd_dispatch *table);

#endif
