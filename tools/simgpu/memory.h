/* Buffers and images, and the copies between them and the host. */
#ifndef HYWAIT_TOOLS_SIMGPU_MEMORY_H
#define HYWAIT_TOOLS_SIMGPU_MEMORY_H

#include "tools/simgpu/command.h"

/* As on a discrete GPU, the host never sees the device's bytes: a map copies them to a mirror. */
struct _cl_mem {
    struct sim_object object;
    cl_context context;
    cl_mem_object_type type;
    cl_mem_flags flags;
    size_t size;
    char *data;
    char *mirror; /* The program's memory with CL_MEM_USE_HOST_PTR; else made at the first map. */
    cl_mem whole; /* Of a sub-buffer. */
    size_t offset;
    size_t parts; /* Its sub-buffers. */
    bool used;    /* By a command. */
    cl_image_format format;
    size_t pixel_size, width, height, mirror_pitch;
    LIST_HEAD(, sim_mapping) mappings;
    cl_uint map_count;
};

/* One end of a copy, or the error that describing it met. */
struct sim_side {
    cl_int error;
    cl_mem memory;
    struct sim_view view;
    size_t region[3]; /* The first is in bytes. */
};

struct sim_mapping {
    LIST_ENTRY(sim_mapping) link;
    struct sim_side device, host;
    bool written;
};

/* memory.c */
cl_mem sim_create_memory(cl_context context, cl_mem_object_type type, cl_mem_flags flags,
                         size_t size, void *host, cl_int *error);
char *sim_mirror_of(cl_mem memory);
/* clCreateBufferNV. A buffer that is located on the host is its own mirror. */
cl_mem sim_create_buffer_nv(cl_context context, cl_mem_flags flags, cl_bitfield nv_flags,
                            size_t size, void *host, cl_int *error);

/* copy.c */
struct sim_side sim_memory_rect(cl_mem memory, const size_t *origin, const size_t *region,
                                size_t row_pitch, size_t slice_pitch);
struct sim_side sim_buffer_rect(cl_mem buffer, const size_t *origin, const size_t *region,
                                size_t row_pitch, size_t slice_pitch);
struct sim_side sim_buffer_span(cl_mem buffer, size_t offset, size_t size);
struct sim_side sim_host_rect(const void *host, const size_t *origin, const size_t *region,
                              size_t row_pitch, size_t slice_pitch);
struct sim_side sim_host_span(const void *host, size_t size);
cl_int sim_check_side(const struct sim_request *request, const struct sim_side *side);
cl_int sim_enqueue_copy(const struct sim_request *request, struct sim_side to,
                        struct sim_side from);
cl_int sim_enqueue_fill(const struct sim_request *request, struct sim_side to, const void *pattern,
                        size_t pattern_size);
void sim_copy_rect(struct sim_view to, struct sim_view from, const size_t *region);
struct sim_view sim_packed_view(void *base, const size_t *region);

/* image.c */
struct sim_side sim_image_rect(cl_mem image, const size_t *origin, const size_t *region);

/* svm.c: the bytes from a pointer to the end of its allocation, or 0 if it is in none. */
size_t sim_svm_room(cl_context context, const void *pointer);

#endif
