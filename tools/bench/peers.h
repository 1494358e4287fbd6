/* Re-implementations of other programs' ways of waiting, from descriptions of their algorithms. */
#ifndef HYWAIT_TOOLS_BENCH_PEERS_H
#define HYWAIT_TOOLS_BENCH_PEERS_H

#include "tools/bench/suite.h"

#define PEER_HISTORY 20

/* What a peer remembers of one kernel. It starts as zeroes. */
struct peer_memory {
    uint64_t waits;
    double history_ns[PEER_HISTORY];
    double estimate_ns;
    double adjustment;
    bool overslept;
};

struct peer_wait {
    const struct peer *peer;
    struct peer_memory *memory;
    cl_event event;
    int64_t start_ns;
};

struct peer {
    const char *name;
    const char *name_without_slack;
    /* Passes the time until the driver's own wait, which follows in every case. */
    void (*pause)(const struct peer_wait *wait);
    void (*learn)(const struct peer_wait *wait, double waited_ns); /* May be NULL. */
    double parameter;
    bool needs_no_event, needs_profiling, wakes_driver_thread;
};

extern const struct peer peers[]; /* Ends with {0}. */

/* Flushes, and waits for the event, or for the whole queue if the peer needs none. */
void peer_wait(const struct peer *peer, struct peer_memory *memory, cl_command_queue queue,
               cl_event event);

#endif
