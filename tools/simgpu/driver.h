/*
 * The simulated driver's inside. One lock guards all of it. Each call first plays the device
 * forward to the present (timers.c). A thread does so too, for callbacks and for mailboxes.
 */
#ifndef HYWAIT_TOOLS_SIMGPU_DRIVER_H
#define HYWAIT_TOOLS_SIMGPU_DRIVER_H

#include "tools/simgpu/simgpu.h"

#include <sys/queue.h>

#define SIM_NEVER INT64_MAX
#define SIM_IGNORED __attribute__((unused))
#define SIM_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define SIM_MAX_ALLOCATION ((size_t)1 << 30)
#define SIM_MAX_IMAGE_SIDE 16384
#define SIM_MAX_GROUP 1024
#define SIM_ALIGNMENT 128
#define SIM_QUEUE_PROPERTIES (CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE)

/* quirks.c */

struct sim_quirks {
    unsigned sleep_wait, prompt_callbacks, lazy, batch, status_in_wait, blocking_query;
    unsigned publish_in_wait, spin_enqueue, spin_release, mute_failures, shared_device,
        coarse_timers;
    unsigned cpu_device, ordered_callbacks, blocking_flush, sticky_failure, running_query;
    unsigned events_drop_queue, flush_drains;
    unsigned fail_every, devices, queue_depth;
};

/* Gives NULL, or what is wrong with the list; then the quirks stay as they were. */
const char *sim_set_quirks(const char *list);
void sim_describe_quirks(char *text, size_t size);

/* timers.c */

struct sim_state {
    struct sim_quirks quirks;
    struct simgpu_counters counters;
    struct simgpu_costs costs;
    struct simgpu_host host;
    bool simulated;
    int64_t now_ns;            /* As of the current call. */
    size_t awaited_callbacks;  /* Registered on commands, and not yet called. */
    size_t host_buffers;       /* While there are any, the driver's thread runs the device. */
    void (*poll_memory)(void); /* If set, it runs under the lock whenever time has passed. */
};
extern struct sim_state sim;

/* Holds the lock to the end of the block, with the device brought up to the present. */
#define SIM_CALL SIM_IGNORED __attribute__((cleanup(sim_leave))) const bool entered = sim_enter()
bool sim_enter(void);
void sim_leave(const bool *entered);
void sim_lock(void);
void sim_unlock(void);
void sim_prepare_threads(void);

enum sim_agenda {
    SIM_DEVICE,    /* Run under the lock, by whoever finds them due. */
    SIM_CALLBACKS, /* Run without it: by the driver's thread, or inline in simulated time. */
    SIM_ON_RETURN, /* Run without it, as the current call returns. */
    SIM_AGENDAS
};

void sim_schedule(enum sim_agenda agenda, int64_t when_ns, void (*run)(void *), void *argument);
/* Moves the device's timer that has this argument. */
void sim_reschedule(void *argument, int64_t when_ns);
int64_t sim_next_due_ns(void);
bool sim_in_callback(void); /* Whether this thread is running one, or an action. */
/* Runs what is due at sim.now_ns. It may let go of the lock meanwhile. */
void sim_catch_up(void);
/* Lets time pass, without the lock, until something is due but no earlier than not_before_ns. */
void sim_pause(int64_t not_before_ns, bool spinning);
/* Makes each pause in progress end, as something may now happen sooner than it planned for. */
void sim_disturb(void);
void sim_need_driver_thread(void);
int64_t sim_real_now_ns(void);

/* simulated_time.c; in real time the first three do nothing. */

void sim_charge(int64_t cost_ns);
void sim_charge_cold_start(bool marker);
void sim_charge_cold_wait(void);
void sim_charge_sleep(int64_t since_ns);
void sim_charge_poll(int64_t cost_ns);
void sim_skip_to(int64_t when_ns, bool spinning);
const struct hywait__simulated_clock *sim_simulate(uint64_t seed);
void sim_work(int64_t duration_ns);

/* object.c */

/* Values that stray memory is unlikely to hold. */
enum sim_kind {
    SIM_DEAD,
    SIM_PLATFORM = 0x51600001,
    SIM_DEVICE_ID,
    SIM_CONTEXT,
    SIM_QUEUE,
    SIM_MEMORY,
    SIM_PROGRAM,
    SIM_KERNEL,
    SIM_EVENT,
    SIM_DESTROYED_QUEUE, /* Never freed, so that any use of it is caught. */
    SIM_CUDA_STREAM,
    SIM_CUDA_EVENT,
    SIM_CUDA_MODULE,
    SIM_CUDA_FUNCTION,
    SIM_CUDA_GRAPH,
    SIM_CUDA_GRAPH_EXEC
};

struct sim_object {
    const cl_icd_dispatch *dispatch; /* First, as loaders require. */
    enum sim_kind kind;
    cl_uint references; /* The program's. */
    size_t holds;       /* The driver's own. */
    struct sim_object *parent;
    void (*clean_up)(void *object);
    struct sim_destructor *destructors;
};

_Noreturn void sim_abort(const char *why);
void *sim_allocate(size_t size); /* Zeroed. Aborts without memory. */
void *sim_duplicate(const void *data, size_t size);
/* An object with one reference, which holds its parent. */
void *sim_create(enum sim_kind kind, size_t size, void *parent, void (*clean_up)(void *));
void sim_hold(void *object_or_null);
void sim_drop(void *object_or_null);
void sim_unreference(void *object);
/* Whole calls, for any kind. */
cl_int sim_retain(void *handle, enum sim_kind kind, cl_int invalid);
cl_int sim_release(void *handle, enum sim_kind kind, cl_int invalid);
typedef void (*sim_destructor_fn)(void *object, void *data);
cl_int sim_add_destructor(void *object, sim_destructor_fn call, void *data);

static inline bool sim_is(const void *handle, enum sim_kind kind)
{
    const struct sim_object *object = handle;
    if (object && kind == SIM_QUEUE && object->kind == SIM_DESTROYED_QUEUE)
        sim_abort("a queue was used after its last release, by name or through one of its events");
    return object && object->kind == kind;
}

/* Ends a call that gives a handle. */
static inline void *sim_result(void *handle, cl_int code, cl_int *error)
{
    if (error)
        *error = code;
    return handle;
}

/* The last three parameters of every clGet...Info, and ways to answer them. */
#define SIM_INFO_PARAMETERS size_t info_size, void *info, size_t *info_size_ret
#define SIM_ANSWER_BYTES(data, size) sim_answer(info_size, info, info_size_ret, data, size)
#define SIM_ANSWER(type, value) SIM_ANSWER_BYTES(&(type){value}, sizeof(type))
#define SIM_ANSWER_TEXT(text) SIM_ANSWER_BYTES(text, strlen(text) + 1)
cl_int sim_answer(SIM_INFO_PARAMETERS, const void *data, size_t size);

/* platform.c, device.c, context.c */

struct _cl_device_id {
    struct sim_object object;
    int64_t free_ns; /* When a shared device has done all that it was given. */
};

struct _cl_context {
    struct sim_object object;
    cl_uint device_count;
    cl_device_id devices[SIMGPU_MAX_DEVICES];
    cl_context_properties properties[5];
    size_t properties_size;
    LIST_HEAD(, sim_svm) svm;
    LIST_HEAD(, _cl_event) running;
    uint64_t last_serial; /* Of its events. */
    size_t waiters;       /* Threads in the driver's wait. */
};

cl_platform_id sim_platform(void);
cl_device_id sim_device(unsigned index);
bool sim_has_device(cl_context context, cl_device_id device);
void sim_forget_device_times(void);

/* Each file fills the slots that it serves. */
void sim_serve_platform(cl_icd_dispatch *table);
void sim_serve_devices(cl_icd_dispatch *table);
void sim_serve_contexts(cl_icd_dispatch *table);
void sim_serve_queues(cl_icd_dispatch *table);
void sim_serve_events(cl_icd_dispatch *table);
void sim_serve_callbacks(cl_icd_dispatch *table);
void sim_serve_memory(cl_icd_dispatch *table);
void sim_serve_images(cl_icd_dispatch *table);
void sim_serve_buffer_transfers(cl_icd_dispatch *table);
void sim_serve_maps(cl_icd_dispatch *table);
void sim_serve_svm(cl_icd_dispatch *table);
void sim_serve_programs(cl_icd_dispatch *table);
void sim_serve_kernels(cl_icd_dispatch *table);
void sim_serve_launches(cl_icd_dispatch *table);

#endif
