/* Controlling the simulated GPU. docs/simulated-gpu.md lists the quirks that it can be given. */
#ifndef HYWAIT_TOOLS_SIMGPU_SIMGPU_H
#define HYWAIT_TOOLS_SIMGPU_SIMGPU_H

#include "engine/os/os.h"

#include <CL/cl_icd.h>

#define SIMGPU_PLATFORM_NAME "hywait simulated GPU"
#define SIMGPU_VARIABLE "HYWAIT_SIMGPU"
#define SIMGPU_MAX_DEVICES 16
#define SIMGPU_CURVE_POINTS 16

/* Totals since the process began. */
struct simgpu_counters {
    uint64_t commands;  /* Enqueued, of every kind. */
    uint64_t events;    /* Commands whose event was asked for. */
    uint64_t markers;   /* And barriers. */
    uint64_t flushes;   /* Calls of clFlush. */
    uint64_t queries;   /* Of an event's status. */
    uint64_t waits;     /* clWaitForEvents, clFinish and blocking enqueues. */
    uint64_t blocked;   /* Those of them that found their work unfinished. */
    uint64_t callbacks; /* Registered on events. */
    uint64_t live_objects;
    int64_t busy_ns;     /* The durations of all commands that have ended. */
    int64_t last_end_ns; /* When the latest of them that took any time ended. */
    /* In simulated time only. */
    uint64_t wakeups;
    uint64_t pauses;          /* Of the host. */
    int64_t longest_sleep_ns; /* Since the counters were last read. */
    int64_t driver_cpu_ns;    /* Burnt by the driver's thread, and not in the clock's cpu_ns. */
};

/* What the driver's work takes. Calls are charged in simulated time only. */
struct simgpu_costs {
    int64_t clock_ns;
    int64_t query_ns; /* Also any other call that is not named here. */
    int64_t enqueue_ns;
    int64_t event_ns; /* On top of an enqueue. */
    int64_t marker_ns;
    int64_t flush_ns;
    int64_t launch_ns;  /* From submission to the earliest start. */
    int64_t command_ns; /* An empty or unknown kernel, or a transfer of no size. */
    int64_t callback_tick_ns;
    int64_t bytes_per_us;
};

/* A function of a sleep's length: straight between its ascending points, and flat outside them. */
struct simgpu_curve {
    size_t count;
    struct {
        int64_t sleep_ns;
        int64_t value_ns;
    } points[SIMGPU_CURVE_POINTS];
};

double simgpu_curve_at(const struct simgpu_curve *curve, int64_t sleep_ns);

/* How the simulated host sleeps, and how it is paused. */
struct simgpu_host {
    struct simgpu_curve cpu;
    struct simgpu_curve overshoot; /* Beyond the timer slack that the sleeper names. */
    struct simgpu_curve cold; /* Added to an enqueue, by the time in deep sleeps since the last. */
    int64_t deep_sleep_ns;    /* A sleep longer than this is deep. */
    double marker_cold_share; /* A marker pays this much of that, and leaves as much again. */
    double wait_cold_share;   /* With no marker, a wait for finished work pays this much of it. */
    double warming_share;  /* No cold is left after tails of this share; 0 if tails do nothing. */
    double lasting_share;  /* How much of the warmth or cold comes from earlier waits. */
    int64_t timer_tick_ns; /* Timers fire on multiples of this, unless it is 0. */
    double noise;          /* The standard deviation of each curve, as a share of its value. */
    double pause_chance;   /* Of losing the core: at each wake-up, and each millisecond on it. */
    int64_t pause_ns;      /* For how long. */
};

/* The share of the cold that is left after a wait whose last part had no deep sleep. */
static inline double simgpu_cold_left(const struct simgpu_host *host, double tail_share)
{
    double warmth = host->warming_share > 0 ? tail_share / host->warming_share : 0;
    return warmth < 1 ? 1 - warmth * warmth : 0;
}

struct simgpu_control {
    /* Replaces the quirks, while nothing is pending. Gives NULL, or what is wrong with the list. */
    const char *(*configure)(const char *quirks);
    struct simgpu_counters (*counters)(void);
    /* When the event's command truly ended, whatever its status shows; -1 if it has not. */
    int64_t (*end_ns)(cl_event event);
    struct simgpu_costs *costs; /* Change these two only while no other thread is in the driver. */
    struct simgpu_host *host;

    /*
     * Moves the driver to simulated time for good, while nothing is pending, and gives the clock
     * for hywait__os_simulate. Calling it again reseeds. One thread may then wait; if nothing can
     * ever end its wait, the process aborts with a message.
     */
    const struct hywait__simulated_clock *(*simulate)(uint64_t seed);
    /* Calls an action at a time: inline in simulated time, else on the driver's thread. */
    void (*at)(int64_t when_ns, void (*action)(void *argument), void *argument);
    /* Spends time and CPU, as the program's own work would. */
    void (*work)(int64_t duration_ns);
};

#define SIMGPU_GET_CONTROL "clGetControlSIMGPU"
typedef const struct simgpu_control *(*simgpu_get_control_fn)(void);

/* Through a loader: the platform's controls, or NULL if it is not the simulated one. */
static inline const struct simgpu_control *simgpu_control_of(cl_platform_id platform)
{
    simgpu_get_control_fn get = (simgpu_get_control_fn)clGetExtensionFunctionAddressForPlatform(
        platform, SIMGPU_GET_CONTROL);
    return get ? get() : NULL;
}

/* Without a loader, for a program that links simgpu_static. */
const cl_icd_dispatch *simgpu_dispatch(void);
const struct simgpu_control *simgpu_control(void);

#endif
