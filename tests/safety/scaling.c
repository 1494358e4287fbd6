/* 16 times the objects cost about 16 times the CPU. Quadratic time would make that 256. */
#include "tests/safety/real_time.h"

#include <stdlib.h>

#define GROWTH 16
#define MOST_COST_GROWTH 64
#define TRIES 3

REAL_TIME_SUITE(scaling);

static int64_t cpu_ns_of(void (*use)(int count), int count)
{
    int64_t before_ns = rig_cpu_ns();
    use(count);
    return rig_cpu_ns() - before_ns;
}

/* A busy machine gets further tries, and the least of each size counts. */
static void check_linear(void (*use)(int count), int count)
{
    int64_t few_ns = INT64_MAX, many_ns = INT64_MAX;
    for (int i = 0; i < TRIES && (i == 0 || many_ns > MOST_COST_GROWTH * few_ns); i++) {
        few_ns = hywait__min(few_ns, cpu_ns_of(use, count / GROWTH));
        many_ns = hywait__min(many_ns, cpu_ns_of(use, count));
    }
    CHECK_BETWEEN((double)many_ns / (double)few_ns, 0, MOST_COST_GROWTH);
}

static void set_user_events_one_by_one(int count)
{
    static atomic_int ends;
    cl_event *events = calloc((size_t)count, sizeof *events);
    REQUIRE(events);
    ends = 0;
    for (int i = 0; i < count; i++)
        count_end(events[i] = rig_user_event(&rig), &ends);
    for (int i = 0; i < count; i++) {
        REQUIRE_OK(clSetUserEventStatus(events[i], CL_COMPLETE) | clReleaseEvent(events[i]));
        await_ends(&ends, i + 1);
    }
    free(events);
}

TEST_EACH(scaling, user_events_that_are_set_one_by_one, NOTIFIERS)
{
    open_with_notifier("", "balanced", (enum notifier) * each);
    check_linear(set_user_events_one_by_one, 4000);
}

static void hold_kernel_objects(int count)
{
    cl_kernel *kernels = calloc((size_t)count, sizeof *kernels);
    REQUIRE(kernels);
    for (int i = 0; i < count; i++)
        kernels[i] = rig_busy_kernel(&rig, "busy", US);
    for (int i = 0; i < count; i++)
        REQUIRE_OK(clReleaseKernel(kernels[i]));
    free(kernels);
}

Test(scaling, kernel_objects)
{
    open_with_drop_in("", "balanced");
    check_linear(hold_kernel_objects, 240000);
}
