/*
 * A device to test on, opened through the real loader; link test_support. The loader reads its
 * environment once, so a process opens either the simulated GPU or PoCL, as often as it likes.
 * Whatever goes wrong here aborts with a message, so it serves threads and plain programs too.
 */
#ifndef HYWAIT_TESTS_SUPPORT_RIG_H
#define HYWAIT_TESTS_SUPPORT_RIG_H

#include "tools/simgpu/simgpu.h"

#define US HYWAIT__US
#define MS HYWAIT__MS
#define SECOND HYWAIT__SECOND
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define REQUIRE(condition) ((condition) ? (void)0 : rig_abort(__FILE__, __LINE__, #condition, 0))
/* For a call that returns 0 on success: OpenCL's or hywait's. */
#define REQUIRE_OK(call) rig_require_ok(__FILE__, __LINE__, #call, (call))

_Noreturn void rig_abort(const char *file, int line, const char *what, int code);
void rig_require_ok(const char *file, int line, const char *what, int code);

struct rig {
    cl_platform_id platform;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;           /* In order. */
    cl_program program;               /* Of tools/simgpu/kernels.h. */
    cl_mem out;                       /* Where K(t) writes its ticks. */
    const struct simgpu_control *sim; /* NULL on a real device. */
};

/* In real time, with quirks as in HYWAIT_SIMGPU. Each open makes a new context. */
struct rig rig_open(const char *quirks);
struct rig rig_open_pocl(void);
struct rig rig_open_gpu(void);    /* The first that the loader lists, whatever its driver. */
struct rig rig_open_listed(void); /* The same, of any type. */

/* Moves the driver to simulated time, for a test that does not link the engine. */
const struct hywait__simulated_clock *rig_simulate(const struct rig *rig, uint64_t seed);

/* In simulated time, for the driver and the engine alike. It needs hywait_static. */
static inline struct rig rig_open_simulated(const char *quirks, uint64_t seed)
{
    struct rig rig = rig_open(quirks);
    hywait__os_simulate(rig_simulate(&rig, seed));
    return rig;
}

/* Finishes the queue. Closing the last rig checks that no object of the simulated GPU is left. */
void rig_close(struct rig *rig);

/* The caller releases what these give. */
cl_command_queue rig_queue(const struct rig *rig, cl_command_queue_properties properties);
cl_mem rig_buffer(const struct rig *rig, size_t size, const void *contents_or_null);
cl_event rig_user_event(const struct rig *rig);
cl_kernel rig_kernel(const struct rig *rig, const char *name);
/* "busy", or a kernel with the same first arguments, set to last about so long: 4.29 s at most. */
cl_kernel rig_busy_kernel(const struct rig *rig, const char *name, int64_t duration_ns);

/* K(t): enqueues "busy", with no flush. The event to wait for may be NULL. Thread-safe. */
cl_event rig_run(const struct rig *rig, cl_command_queue queue, int64_t duration_ns);
cl_event rig_run_after(const struct rig *rig, cl_command_queue queue, int64_t duration_ns,
                       cl_event after);
/* The same, ending with a negative status on the simulated GPU. */
cl_event rig_run_failing(const struct rig *rig, cl_command_queue queue, int64_t duration_ns,
                         cl_int status);

cl_int rig_status(cl_event event);

/* These follow simulated time once it has begun. */
int64_t rig_now(void);
int64_t rig_cpu_ns(void); /* The whole process's. */
void rig_sleep(int64_t duration_ns);

/* A seeded random number; any state will do. */
int64_t rig_random_between(uint64_t *state, int64_t least, int64_t most);

#endif
