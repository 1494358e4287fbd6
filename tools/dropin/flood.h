/*
 * A driver's queue holds only so many commands, and a launch on a full one spins. A program that is
 * seen to do that is held back asleep, a little short of the driver's own limit.
 */
#ifndef HYWAIT_TOOLS_DROPIN_FLOOD_H
#define HYWAIT_TOOLS_DROPIN_FLOOD_H

#include "engine/internal.h"

#define FLOOD_LAP 64     /* Launches between two checks, and so between two markers. */
#define FLOOD_MARKERS 64 /* A driver with room for more laps than this is left to itself. */

enum flood_phase {
    FLOOD_TIMING,  /* Some laps' launches are timed. The driver gets no extra call. */
    FLOOD_PROBING, /* They were slow, so markers measure the depth of the queue. */
    FLOOD_HOLDING
};

/* What one attempt to hold a program back has learned. */
struct flood_attempt {
    enum flood_phase phase;
    int64_t began_ns;
    unsigned depth; /* Markers that are pending on a full queue, */
    unsigned limit; /* and the most that may be once a hold has ended. */
    unsigned votes; /* For that depth while probing; for a lower limit while holding. */
    unsigned quiet_laps;
    bool held;                           /* Since the queue was last empty. */
    int64_t mean_lap_ns, longest_lap_ns; /* Spent in launches and holds, on a full queue. */
    int64_t least_lap_ns;                /* Spent in launches; 0 until a lap is timed. */
    unsigned oldest, marker_count;
};

/* All zero is ready. Threads that race on the counts only blur the length and time of a lap. */
struct flood {
    atomic_uint launches;
    atomic_bool timing;
    _Atomic int64_t entered_ns, inside_ns;

    atomic_bool in_use; /* Set by the thread that ends a lap, which owns the rest. */
    uint64_t waits;     /* The program's, by the last lap. */
    unsigned laps_since_wait;
    int64_t lap_ended_ns, paused_until_ns;
    struct flood_attempt attempt;
    void *markers[FLOOD_MARKERS];
};

/* Before each enqueue. */
static inline void flood_enter(struct flood *flood)
{
    if (atomic_load_explicit(&flood->timing, memory_order_relaxed))
        atomic_store_explicit(&flood->entered_ns, hywait__now(), memory_order_relaxed);
}

void flood_time_launch(struct flood *flood);

/* How many more enqueues are neither timed nor the last of a lap. */
static inline unsigned flood_unwatched_launches(const struct flood *flood)
{
    return LOAD(flood->timing) ? 0 : FLOOD_LAP - 1 - LOAD(flood->launches) % FLOOD_LAP;
}

static inline unsigned flood_add(struct flood *flood, unsigned count)
{
    unsigned launches = LOAD(flood->launches) + count;
    STORE(flood->launches, launches);
    return launches;
}

/* After an enqueue that was not asked to block. True if that ended a lap. */
static inline bool flood_count(struct flood *flood)
{
    if (LOAD(flood->timing))
        flood_time_launch(flood);
    return flood_add(flood, 1) % FLOOD_LAP == 0;
}

/*
 * Call it then, with no lock held, as it may sleep. `unsafe` says that the stream may be waiting
 * for something that only the program can release, or must not get a marker.
 */
struct stream;
void flood_end_lap(struct stream *stream, bool unsafe);

void flood_release_markers(struct stream *stream);

#endif
