/* What the launcher and hywait-platforms agree on. */
#ifndef HYWAIT_TOOLS_DROPIN_OPENCL_FRONT_PLATFORMS_H
#define HYWAIT_TOOLS_DROPIN_OPENCL_FRONT_PLATFORMS_H

/* Follows the list, which has a line for each platform, if the layer is in place. */
#define PLATFORMS_LAYERED "hywait is in place\n"

#define MODULE_PLATFORMS "hywait-platforms"
#define PLATFORMS_TIMEOUT_NS INT64_C(60000000000) /* A host with many idle GPUs starts slowly. */

#endif
