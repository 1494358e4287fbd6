/*
 * A program in simulated time that launches a solver and waits for it in a chosen way. The drop-in
 * is linked in, and reads its settings once, so a process opens one simulation.
 */
#ifndef HYWAIT_TESTS_SAFETY_SIMULATION_H
#define HYWAIT_TESTS_SAFETY_SIMULATION_H

#include "tests/support/rig.h"

#include <hywait/hywait.h>

enum way {
    DROP_IN_FINISH,
    DROP_IN_EVENT,
    DROP_IN_READ,
    DROP_IN_MAP,
    LIBRARY_WAIT,
    LIBRARY_FINISH,
    LIBRARY_TIMED,
    LIBRARY_ALL,
    LIBRARY_ANY,
    LIBRARY_PORT, /* Threadless: other threads cannot follow simulated time. */
    LIBRARY_FEED,
    WAYS
};
#define DROP_IN_WAYS LIBRARY_WAIT

extern const char *const way_names[WAYS];

struct launch {
    int64_t
        duration_ns; /* 4.29 s at most. It lies in the kernel's data, where hywait cannot see. */
    cl_int limit;    /* An argument, which the kernel ignores. */
    size_t items;    /* 0 means 1. */
};

struct wait {
    int64_t needed_ns; /* From its start to the end of the last launch; 0 if that came first. */
    int64_t late_ns;   /* The rest of it. */
};

extern struct rig rig;
extern cl_icd_dispatch cl;     /* What the program calls: the drop-in, or else the driver. */
extern cl_command_queue queue; /* Made through that. */
extern hywait_queue *attached; /* The same, for the library's ways. */

/* With a NULL policy the program runs without hywait, and makes the driver's likest wait. */
void simulation_open(const char *quirks, const char *policy, enum way way, uint64_t seed);

/* Gives the launch's event, which lasts until the next launch, if the way waits on events. */
cl_event simulation_launch(struct launch launch);
struct wait simulation_wait(void);
struct wait simulation_round(struct launch launch); /* Both. */

/* Runs a measurement in a child process, and so on a fresh engine, and copies its result back. */
void run_apart(void (*measure)(const void *input, void *result), const void *input, void *result,
               size_t result_size);

#endif
