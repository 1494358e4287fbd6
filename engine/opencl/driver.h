/*
 * What is known of each driver. Two are recognised, because they were measured. Any other is
 * assumed to have every bad habit until the program's own waits show otherwise:
 * nothing is ever probed.
 */
#ifndef HYWAIT_ENGINE_OPENCL_DRIVER_H
#define HYWAIT_ENGINE_OPENCL_DRIVER_H

#include "engine/core/spec.h"
#include "engine/opencl/cl.h"

#include <stdatomic.h>

enum hywait__evidence {
    HYWAIT__UNPROVEN,
    HYWAIT__PROVEN,
    HYWAIT__DISPROVEN
};

/* One for each platform and type of device. Never freed. */
struct hywait__driver {
    struct hywait__driver *next;
    cl_platform_id platform;
    cl_device_type type;
    bool prompt_callbacks;
    bool may_batch;

    _Atomic enum hywait__evidence status_moves;  /* Outside a blocking wait. */
    _Atomic enum hywait__evidence query_returns; /* At once, while the work is pending. */
    _Atomic enum hywait_driver_wait wait;
    /* How long a status may stand still before a helper thread checks it with a real wait. */
    _Atomic int64_t patience_ns;
    _Atomic int64_t marker_ns; /* What a marker and a flush take when warm. */
    /* A status that moves while another thread is in a real wait proves nothing. */
    atomic_int blocked_threads;
    _Atomic int64_t unblocked_ns;
    atomic_int stalls;
    atomic_int slow_queries;
    atomic_int sleeping_waits;
    atomic_int late_waits;
};

int hywait__driver_of_queue(cl_command_queue queue, struct hywait__driver **driver);
/* By way of the event's context, as its queue may be gone. */
int hywait__driver_of_event(cl_event event, struct hywait__driver **driver);

/* What is known, unless the user's settings say otherwise. */
enum hywait_driver_wait hywait__driver_wait(const struct hywait__driver *driver,
                                            const struct hywait__spec *spec);
bool hywait__driver_calls_back(const struct hywait__driver *driver,
                               const struct hywait__spec *spec);

/* In place of a status that could not be found out. It is positive, like a pending one. */
#define HYWAIT__UNKNOWN (CL_QUEUED + 1)

/*
 * Asks for an event's status, learning whether that blocks. A query that fails for want of memory
 * gives HYWAIT__UNKNOWN. Any other failure lasts, so its code stands for the event's.
 */
cl_int hywait__driver_query(struct hywait__driver *driver, cl_event event);

/* Polling since since_ns saw an event go from pending to final. */
void hywait__driver_saw_progress(struct hywait__driver *driver, int64_t since_ns);

/* These go around a real wait for pending work. The second takes what the first gave. */
bool hywait__driver_block(struct hywait__driver *driver);
void hywait__driver_unblock(struct hywait__driver *driver, bool counted);

/* A status stood still for polled_ns, and a real wait then took blocked_ns. */
void hywait__driver_saw_stall(struct hywait__driver *driver, int64_t polled_ns, int64_t blocked_ns);

/* One of the driver's own waits for pending work. */
struct hywait__trial {
    int64_t wall_ns, cpu_ns, late_ns;
    bool never_slept; /* For certain. */
};

void hywait__driver_saw_wait(struct hywait__driver *driver, const struct hywait__trial *trial);

/* Enqueues a marker and flushes. excess_ns, if given, gets how much slower than warm that was. */
cl_int hywait__driver_mark(struct hywait__driver *driver, cl_command_queue queue, cl_event *marker,
                           int64_t *excess_ns);

void hywait__drivers_forget(void);

#endif
