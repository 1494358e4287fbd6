/* One of the program's calls that has a blocking flag, held so that it can be made later. */
#ifndef HYWAIT_TOOLS_DROPIN_OPENCL_TRANSFER_H
#define HYWAIT_TOOLS_DROPIN_OPENCL_TRANSFER_H

#include <stdbool.h>

#include "engine/opencl/source.h"
#include "tools/dropin/opencl/commands.h"

enum transfer_shape {
    SHAPE_BUFFER,
    SHAPE_RECT,
    SHAPE_IMAGE,
    SHAPE_SVM
};

struct pitches {
    size_t row, slice;
};

struct transfer {
    cl_int (*enqueue)(struct transfer *transfer, cl_bool blocking, cl_event *event);
    enum command_kind kind;
    enum transfer_shape shape;
    cl_command_queue queue;
    cl_mem memory;
    void *host;         /* The program's memory; after a map, the result. */
    const void *source; /* Of an SVM copy. */
    cl_map_flags map_flags;
    size_t offset, size;
    const size_t *origin, *host_origin, *region;
    struct pitches pitches, host_pitches;
    size_t *mapped_row_pitch, *mapped_slice_pitch;
    cl_uint wait_count;
    const cl_event *wait_list;
    cl_event *event;
    cl_bool blocking; /* As the program asked. */
};

static inline uint64_t transfer_size(const struct transfer *transfer)
{
    return transfer->region ? region_size(transfer->region) : transfer->size;
}

/* At most. */
static inline uint64_t transfer_bytes(const struct transfer *transfer)
{
    const uint64_t largest_pixel = 16;
    return transfer_size(transfer) * (transfer->shape == SHAPE_IMAGE ? largest_pixel : 1);
}

/* True of a small blocking transfer with nothing ahead of it, which need only be passed on. */
bool transfer_is_trivial(cl_command_queue handle, cl_bool blocking, size_t size,
                         cl_uint wait_count);

/* Makes the call as the program asked, sleeping where that is safe. */
cl_int transfer_run(struct transfer *transfer);

/* False if the driver is likely to refuse it, which must not have to wait its turn. */
bool transfer_looks_valid(const struct transfer *transfer);

#endif
