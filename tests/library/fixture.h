/* One attached queue for a test. Each test has a process, and so an engine, of its own. */
#ifndef HYWAIT_TESTS_LIBRARY_FIXTURE_H
#define HYWAIT_TESTS_LIBRARY_FIXTURE_H

#include "tests/support/check.h"
#include "tests/support/each.h"

#include <errno.h>
#include <hywait/hywait.h>

#define SUITE(name) TestSuite(name, .timeout = 120)
#define OPTIONS(...) (&(struct hywait_options){.size = sizeof(struct hywait_options), __VA_ARGS__})

#define POLICIES 8
extern const char *const policies[POLICIES];

extern struct rig rig;
extern hywait_queue *queue; /* rig.queue, attached. */

void attach_to(struct rig opened, const char *policy);
void attach_simulated(const char *quirks, const char *policy);
void detach_and_close(void);

/* Another queue of the rig's. */
struct lane {
    cl_command_queue handle;
    hywait_queue *queue;
};
struct lane open_lane(const char *policy, cl_command_queue_properties properties);
void close_lane(struct lane lane);

/* Enqueues through hywait a kernel like "busy". The event to wait for may be NULL. */
cl_event launch_named(hywait_queue *on, const char *name, int64_t ticks, size_t items,
                      cl_event after);
cl_event launch(int64_t duration_ns);

/* In simulated time: waits for the event, releases it, and gives how late the wait returned. */
int64_t late_for(cl_event event);

void open_gate(cl_event gate);
void release_all(size_t count, const cl_event *events);
struct hywait_stats stats_of(hywait_queue *of);

/* Means for one round of enqueue and wait, in simulated time. */
struct score {
    double round_ns;
    double late_ns; /* Beyond the driver's own round trip, so the cold start counts. */
    double cpu_share;
    double wakeups;
    int64_t longest_sleep_ns;
};
typedef int64_t (*workload_fn)(int64_t scale_ns, uint64_t *seed);
int64_t steady(int64_t scale_ns, uint64_t *seed);
int64_t jittery(int64_t scale_ns, uint64_t *seed);
int64_t two_modes(int64_t scale_ns, uint64_t *seed);
struct score play(workload_fn workload, int64_t scale_ns, int rounds);

#endif
