/* Re-implementations of other programs' ways of waiting, from descriptions of their algorithms. */
#ifndef HYWAIT_TOOLS_BENCH_PEERS_H
#define HYWAIT_TOOLS_BENCH_PEERS_H

#include "tools/bench/suite.h"

#define PEER_HISTORY 20
#define PEER_UNPUBLISHED "least" /* The one peer that is our own. */

/* What a peer remembers of one kernel. It starts as zeroes. */
struct peer_memory {
    uint64_t waits;
    double history_ns[PEER_HISTORY];
    double estimate_ns;
    double adjustment;
    double overshoot_ns; /* Of the last sleep; NaN if the work had ended before it. */
    bool overslept;
};

struct peer_wait {
    const struct peer *peer;
    struct peer_memory *memory;
    struct bench_stream *stream;
    int64_t start_ns;
};

struct peer {
    /* It runs under each name that it has: with the default timer slack, and with none. */
    const char *name, *name_without_slack;
    /* Passes the time until the driver's own wait, which follows in every case. May be NULL. */
    void (*pause)(const struct peer_wait *wait);
    void (*learn)(const struct peer_wait *wait, double waited_ns); /* May be NULL. */
    double parameter;
    enum bench_scheduling scheduling;
    enum bench_events events;
    bool needs_no_event, wakes_driver_thread, needs_cuda;
};

extern const struct peer peers[];
extern const size_t peer_count;

/* Flushes, and waits for the stream's latest launch. */
void peer_wait(const struct peer *peer, struct peer_memory *memory, struct bench_stream *stream);

#endif
