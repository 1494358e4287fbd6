/*
 * The simulated CUDA driver's inside. A context owns a timeline, a stream is one of its in-order
 * queues, and each operation becomes a command, all under the simulated GPU's one lock.
 */
#ifndef HYWAIT_TOOLS_SIMGPU_CUDA_DRIVER_H
#define HYWAIT_TOOLS_SIMGPU_CUDA_DRIVER_H

#include "engine/cuda/cuda_api.h"
#include "tools/simgpu/command.h"
#include "tools/simgpu/cuda/simcuda.h"

#define CUDA_MAX_CONTEXT_STACK 64
#define CUDA_NO_NODE SIZE_MAX

#define TRY(call)                      \
    do {                               \
        const CUresult tried = (call); \
        if (tried != CUDA_SUCCESS)     \
            return tried;              \
    } while (0)
#define CHECK_VALUE(condition) TRY((condition) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE)

/* process.c */

/* Opens each call that needs cuInit. */
#define CUDA_CALL \
    SIM_CALL;     \
    TRY(cuda_check_caller())
CUresult cuda_check_caller(void);
CUresult cuda_check_device(CUdevice device);
uint64_t cuda_new_id(void);

struct cuda_thread {
    uint64_t id; /* Never reused. */
    CUcontext contexts[CUDA_MAX_CONTEXT_STACK];
    size_t depth;
    CUstreamCaptureMode capture_mode;
    bool in_host_function;
};
struct cuda_thread *cuda_thread(void);

/* context.c */

/* Never freed, as other threads may still have it current. */
struct CUctx_st {
    SLIST_ENTRY(CUctx_st) link;
    CUdevice device;
    unsigned flags;
    unsigned retains;               /* Of a primary context. */
    struct cuda_timeline *timeline; /* NULL once it is destroyed or reset. */
};

/* One life of a context. */
struct cuda_timeline {
    struct _cl_context core;
    CUcontext context;
    uint64_t id;
    CUresult error; /* Sticky. Once it is set, commands take no time and do nothing. */
    CUstream legacy;
    cl_command_queue graph_queue; /* Out of order, for the nodes of every graph. */
    LIST_HEAD(, cuda_queue) queues;
    LIST_HEAD(, cuda_handle) handles;
    LIST_HEAD(, CUstream_st) per_thread_streams;
};

/* It gives the context's sticky error too. */
CUresult cuda_current(struct cuda_timeline **timeline);
void cuda_fail(struct cuda_timeline *timeline, CUresult error, int64_t when_ns);

/* handle.c */

struct cuda_handle {
    struct sim_object object;
    struct cuda_timeline *timeline; /* It ends with that context. NULL for graphs. */
    LIST_ENTRY(cuda_handle) link;
};

void *cuda_create_handle(enum sim_kind kind, size_t size, struct cuda_timeline *timeline,
                         void (*clean_up)(void *));
void cuda_destroy_handle(void *handle);
/* Refuses NULL, and gives its context's sticky error. Any other bad handle aborts. */
CUresult cuda_check_handle(const void *handle, enum sim_kind kind);
/* Holds the new command, if any, in place of the old. */
void cuda_replace(cl_event *place, cl_event command);

/* stream.c */

/* It outlives its stream while work is pending. */
struct cuda_queue {
    struct _cl_command_queue core;
    LIST_ENTRY(cuda_queue) link;
    bool blocking; /* It is ordered with the legacy stream, or is that stream. */
};

/* Where a stream or an event stands in a capture. */
struct cuda_place {
    uint64_t capture_id; /* 0 for none. The capture may have ended. */
    size_t node;
};

struct CUstream_st {
    struct cuda_handle handle;
    struct cuda_queue *queue;
    uint64_t id;
    int priority;
    struct cuda_place captured;
    uint64_t thread_id; /* Of a per-thread stream. */
    LIST_ENTRY(CUstream_st) in_per_thread;
};

CUstream cuda_create_stream(struct cuda_timeline *timeline, unsigned flags);
/* Checks a stream, and replaces the name of a default one by the stream itself. */
CUresult cuda_resolve(CUstream *stream);

static inline bool cuda_is_legacy(CUstream stream)
{
    return stream == stream->handle.timeline->legacy;
}

/* event.c */

struct CUevent_st {
    struct cuda_handle handle;
    unsigned flags;
    cl_event recorded; /* NULL before the first record. */
    struct cuda_place captured;
};

/* wait.c */

/* Commands that have not ended, each held. */
struct cuda_work {
    cl_event *commands;
    cl_uint count;
};

void cuda_add_work(struct cuda_work *work, cl_event command_or_null);
void cuda_free_work(struct cuda_work *work);
/* What a synchronise of the stream covers: for the legacy stream, every blocking one. */
struct cuda_work cuda_work_of_stream(CUstream stream);
/* What the stream's next operation must follow. */
struct cuda_work cuda_work_ahead_on(CUstream stream);
struct cuda_work cuda_work_of_context(struct cuda_timeline *timeline);
bool cuda_context_sleeps(const struct cuda_timeline *timeline);
/* These two free the work. */
CUresult cuda_wait(struct cuda_timeline *timeline, struct cuda_work work, bool sleeping);
CUresult cuda_query(struct cuda_work work);

/* operation.c */

struct cuda_span {
    char *start;
    size_t size;
};

/* What a stream or a graph's node does. It is copied into its command's scratch. */
struct cuda_operation {
    struct sim_command command;
    struct cuda_span mapped[2]; /* It faults if these were freed. */
    bool needs_thread;          /* It must start even while the program makes no calls. */
    size_t staged_size;         /* So many bytes of a copy are taken when it is enqueued. */
    CUevent records, awaits;
    CUgraphExec launches;
    union {
        struct {
            char *to;
            const char *from;
            size_t size;
        } copy;
        struct {
            uint32_t word; /* Repeated over the first mapped span. */
        } fill;
        struct {
            CUhostFn function;
            void *data;
        } host;
        struct {
            uint32_t value;
            unsigned comparison;
        } wait;
    };
};

/* Captures the operation, or enqueues it and perhaps waits for it. The stream is resolved. */
CUresult cuda_submit(CUstream stream, const struct cuda_operation *operation, bool waits);
/* The command lives until it ends, or longer if it is held before time passes. */
cl_event cuda_add_command(cl_command_queue queue, const struct cuda_operation *operation,
                          struct cuda_work *after);

/* capture.c: each check that fails invalidates the captures that it offends. */

/* For a call that the capture modes may forbid. */
CUresult cuda_check_unsafe_call(void);
CUresult cuda_check_legacy_use(CUstream stream);
CUresult cuda_check_stream_wait(CUstream stream);
CUresult cuda_check_event_wait(CUevent event);
CUresult cuda_check_context_wait(const struct cuda_timeline *timeline);
bool cuda_is_capturing(CUstream stream);
CUresult cuda_capture_operation(CUstream stream, const struct cuda_operation *operation);
CUresult cuda_capture_record(CUstream stream, CUevent event);
/* For a wait of a stream for an event, when either is captured. */
CUresult cuda_capture_dependency(CUstream stream, CUevent event);
void cuda_abandon_capture_from(CUstream stream);

/* graph.c */

CUgraph cuda_create_graph(void);
/* With no operation, the node only joins the two, either of which may be CUDA_NO_NODE. */
size_t cuda_add_node(CUgraph graph, const struct cuda_operation *operation, size_t after,
                     size_t also_after);
bool cuda_all_nodes_lead_to(CUgraph graph, size_t last);
/* Enqueues the nodes behind the work, and adds them to it. */
void cuda_launch_nodes(CUgraphExec exec, cl_command_queue queue, struct cuda_work *work);

/* memory.c */

/* CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST for pinned memory, or 0 for pageable. */
unsigned cuda_memory_type(const void *pointer);
/* The bytes from a pointer to the end of its device or pinned memory, or 0. */
size_t cuda_room_at(const void *pointer);
void cuda_free_memory_of(const struct cuda_timeline *timeline);

static inline char *cuda_pointer(CUdeviceptr address)
{
    return (char *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): they are the same. */
}

#endif
