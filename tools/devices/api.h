/* What measuring a wait takes of a GPU API: one table for OpenCL, and one for CUDA. */
#ifndef HYWAIT_TOOLS_DEVICES_API_H
#define HYWAIT_TOOLS_DEVICES_API_H

#include <hywait/wait.h>

#include "tools/devices/fail.h"

#define BENCH_NAME_SIZE 128
#define BENCH_MAX_DEVICES 64

enum bench_api_id {
    BENCH_OPENCL,
    BENCH_CUDA,
    BENCH_APIS
};

/* A device as one process describes it to another. */
struct bench_choice {
    char name[BENCH_NAME_SIZE], driver[BENCH_NAME_SIZE];
    enum bench_api_id api;
    size_t index;    /* Among all the API's devices. */
    bool own_driver; /* The process must be pointed at the simulated GPU that we install. */
    bool simulated, simulated_time;
    bool is_gpu; /* A real one. */
    bool is_cpu;
    double ticks_per_ns; /* For the kernels of tools/simgpu/kernels.h; 0 until it is known. */
};

/* One for each process. The handles are OpenCL's. */
struct bench_device {
    const struct bench_api *api;
    cl_platform_id platform;
    cl_device_id id;
    cl_context context;
    const struct simgpu_control *simulator; /* NULL for a real device. */
    double ticks_per_ns;
};

/* How the driver is asked to wait. Only CUDA gives a choice. */
enum bench_scheduling {
    BENCH_SCHEDULE_AUTO,
    BENCH_SCHEDULE_YIELD,
    BENCH_SCHEDULE_BLOCKING
};

enum bench_events {
    BENCH_PLAIN_EVENTS,
    BENCH_TIMED_EVENTS,
    BENCH_BLOCKING_EVENTS /* CUDA's, on which the driver's wait sleeps. */
};

/* An in-order queue. */
struct bench_stream {
    const struct bench_api *api;
    void *handle;
    void *event, *start_event; /* Of the last launch that asked for one. */
    bool has_event;            /* The latest launch did. */
    hywait_queue *attached;    /* If the library is to wait. */
};

enum bench_launch_flags {
    BENCH_WITH_EVENT = 1,
    BENCH_UNSEEN = 2 /* The library is not told, though the stream is attached. */
};

/* Each call fails the process if it cannot deliver. */
struct bench_api {
    const char *name;
    size_t (*list)(struct bench_choice devices[BENCH_MAX_DEVICES]); /* 0 if it is not installed. */
    /* Makes the simulated GPU the only device of this process's children, and of this process. */
    bool (*use_simulator)(void);
    /* Also compiles the kernels, so that processes which start together compile together. */
    struct bench_device (*open)(const struct bench_choice *choice,
                                enum bench_scheduling scheduling);
    bool (*under_drop_in)(void);
    const char *(*library)(void); /* The path of the one that takes this process's calls. */

    void *(*create_buffer)(const struct bench_device *device, size_t size);
    void (*release_buffer)(void *buffer);

    /* Each of these has a name of its own, so nothing learned of one carries to the next. */
    void *(*busy_kernel)(const struct bench_device *device, uint32_t ticks);
    void *(*scheduled_kernel)(const struct bench_device *device, void *schedule);
    void *(*empty_kernel)(const struct bench_device *device);
    void (*set_arguments)(void *empty_kernel, uint32_t value); /* All four. */
    void (*release_kernel)(void *kernel);

    /* With a policy, it is attached to the library. */
    struct bench_stream (*open_stream)(const struct bench_device *device, enum bench_events events,
                                       const char *policy);
    void (*close_stream)(struct bench_stream *stream);
    void (*launch)(struct bench_stream *stream, void *kernel, size_t items, unsigned flags);
    void (*flush)(struct bench_stream *stream);
    /* These two block. */
    void (*write)(struct bench_stream *stream, void *buffer, const void *data, size_t size);
    void (*read)(struct bench_stream *stream, void *buffer, void *data, size_t size);

    /* The rest are about the latest launch: its event if it has one, or else the whole stream. */
    void (*wait)(struct bench_stream *stream);
    void (*wait_in_library)(struct bench_stream *stream); /* NULL if the library lacks this API. */
    bool (*is_done)(struct bench_stream *stream);         /* OpenCL needs the event. */
    double (*device_ns)(struct bench_stream *stream);     /* Needs a timed event. */
    /* Has the driver add 1 to the word at the end, and wake it. Needs the event. */
    void (*call_back)(struct bench_stream *stream, _Atomic uint32_t *word);
};

extern const struct bench_api *const bench_apis[BENCH_APIS];

#endif
