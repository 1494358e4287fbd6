/* How the driver's 2D and 3D copies are described. A test holds these against the toolkit's. */
#ifndef HYWAIT_ENGINE_CUDA_COPY_SHAPES_H
#define HYWAIT_ENGINE_CUDA_COPY_SHAPES_H

#include <stddef.h>

/* CUDA_MEMCPY2D */
struct copy_2d {
    struct {
        size_t x, y;
        unsigned type;
        const void *host, *device, *array;
        size_t pitch;
    } from, to;
    size_t width, height;
};

/* CUDA_MEMCPY3D */
struct copy_3d {
    struct {
        size_t x, y, z, level;
        unsigned type;
        const void *host, *device, *array, *reserved;
        size_t pitch, height;
    } from, to;
    size_t width, height, depth;
};

#endif
