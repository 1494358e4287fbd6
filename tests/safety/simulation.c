#include "tests/safety/simulation.h"

#include "tools/simgpu/kernels.h"

#include <CL/cl_layer.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SLOTS (sizeof(cl_icd_dispatch) / sizeof(void *))
#define SCHEDULE_LENGTH 8192 /* The most launches in flight. */
#define DISTANT_NS (1000000 * SECOND)

const char *const way_names[WAYS] = {"clFinish",       "clWaitForEvents", "a blocking read",
                                     "a blocking map", "hywait_wait",     "hywait_finish",
                                     "a timed wait",   "hywait_wait_all", "hywait_wait_any",
                                     "a port",         "hywait_feed"};

struct rig rig;
cl_icd_dispatch cl;
cl_command_queue queue;
hywait_queue *attached;

static const cl_icd_dispatch *driver;
static enum way chosen_way;
static cl_kernel solver;
static cl_uint *schedule;
static size_t launches;
static hywait_port *port;
static cl_event never;   /* A user event that stays unset. */
static cl_event own;     /* The program's event for its last launch, or NULL. */
static cl_event witness; /* Of the last launch, unknown to hywait: it tells the true end. */

static void replace_event(cl_event *place, cl_event event)
{
    if (*place)
        REQUIRE_OK(driver->clReleaseEvent(*place));
    *place = event;
}

static cl_int launch_with_witness(cl_command_queue on, cl_kernel kernel, cl_uint dimensions,
                                  const size_t *offset, const size_t *global, const size_t *local,
                                  cl_uint wait_count, const cl_event *wait_list, cl_event *event)
{
    cl_event made = NULL;
    REQUIRE_OK(driver->clEnqueueNDRangeKernel(on, kernel, dimensions, offset, global, local,
                                              wait_count, wait_list, &made));
    replace_event(&witness, made);
    if (event) {
        REQUIRE_OK(driver->clRetainEvent(made));
        *event = made;
    }
    return CL_SUCCESS;
}

/* Stands in for the loader. The engine takes its route to the driver from here too. */
static void start_layer(bool in_front)
{
    static cl_icd_dispatch beneath;
    const cl_icd_dispatch *layer;
    cl_uint slots;
    driver = *(const cl_icd_dispatch **)rig.platform; /* Every object begins with the table. */
    beneath = *driver;
    beneath.clEnqueueNDRangeKernel = launch_with_witness;
    REQUIRE_OK(clInitLayer(SLOTS, &beneath, &slots, &layer));
    cl = beneath;
    for (size_t at = 0; in_front && at < slots * sizeof(void *); at += sizeof(void *)) {
        void *function;
        memcpy(&function, (const char *)layer + at, sizeof function);
        if (function)
            memcpy((char *)&cl + at, &function, sizeof function);
    }
}

static void create_solver(void)
{
    const char *source = "kernel void busy_scheduled_solver(global uint *schedule, int limit) {}";
    cl_program program = cl.clCreateProgramWithSource(rig.context, 1, &source, NULL, NULL);
    REQUIRE_OK(cl.clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    solver = cl.clCreateKernel(program, "busy_scheduled_solver", NULL);
    schedule = cl.clSVMAlloc(rig.context, CL_MEM_READ_WRITE,
                             (SIMGPU_SCHEDULE_TICKS + SCHEDULE_LENGTH) * sizeof *schedule, 0);
    REQUIRE(solver && schedule);
    schedule[SIMGPU_SCHEDULE_CURSOR] = 0;
    schedule[SIMGPU_SCHEDULE_LENGTH] = SCHEDULE_LENGTH;
    REQUIRE_OK(cl.clSetKernelArgSVMPointer(solver, 0, schedule));
    REQUIRE_OK(cl.clReleaseProgram(program));
}

static bool waits_on_events(enum way way)
{
    return way == DROP_IN_EVENT ||
           (way >= LIBRARY_WAIT && way != LIBRARY_FINISH && way != LIBRARY_FEED);
}

void simulation_open(const char *quirks, const char *policy, enum way way, uint64_t seed)
{
    chosen_way = policy || way < DROP_IN_WAYS ? way
                 : waits_on_events(way)       ? DROP_IN_EVENT
                                              : DROP_IN_FINISH;
    rig = rig_open_simulated(quirks, seed);
    if (policy)
        setenv("HYWAIT_POLICY", policy, 1);
    start_layer(policy && way < DROP_IN_WAYS);
    queue = cl.clCreateCommandQueue(rig.context, rig.device, 0, NULL);
    REQUIRE(queue);
    create_solver();
    if (chosen_way >= DROP_IN_WAYS)
        REQUIRE_OK(hywait_attach(queue, policy, &attached));
    if (chosen_way == LIBRARY_PORT)
        REQUIRE_OK(hywait_port_create_threadless(&port));
    if (chosen_way == LIBRARY_ANY)
        never = rig_user_event(&rig);
}

cl_event simulation_launch(struct launch launch)
{
    size_t items = launch.items ? launch.items : 1;
    cl_event event = NULL, *wanted = waits_on_events(chosen_way) ? &event : NULL;
    REQUIRE(launch.duration_ns >= 0 && launch.duration_ns <= CL_UINT_MAX);
    schedule[SIMGPU_SCHEDULE_TICKS + launches++ % SCHEDULE_LENGTH] = (cl_uint)launch.duration_ns;
    REQUIRE_OK(cl.clSetKernelArg(solver, 1, sizeof launch.limit, &launch.limit));
    if (attached)
        REQUIRE_OK(hywait_enqueue_kernel(attached, solver, 1, NULL, &items, NULL, 0, NULL, wanted));
    else
        REQUIRE_OK(
            cl.clEnqueueNDRangeKernel(queue, solver, 1, NULL, &items, NULL, 0, NULL, wanted));
    replace_event(&own, event);
    return event;
}

static int wait_in_port(void)
{
    struct hywait_completion completion = {0};
    int drained = hywait_port_add(port, own, 0, NULL);
    while (drained == 0) {
        int64_t due_ns = hywait_port_next_look(port);
        REQUIRE(due_ns != HYWAIT_FOREVER);
        rig_sleep(due_ns - rig_now());
        drained = hywait_port_drain(port, &completion, 1);
    }
    return drained == 1 ? completion.status : drained;
}

static int map_and_unmap(void)
{
    cl_int error;
    void *word = cl.clEnqueueMapBuffer(queue, rig.out, CL_TRUE, CL_MAP_READ, 0, sizeof(cl_uint), 0,
                                       NULL, NULL, &error);
    return error ? error : cl.clEnqueueUnmapMemObject(queue, rig.out, word, 0, NULL, NULL);
}

static int wait_in_chosen_way(void)
{
    switch (chosen_way) {
    case DROP_IN_FINISH:
        return cl.clFinish(queue);
    case DROP_IN_EVENT:
        return cl.clWaitForEvents(1, &own);
    case DROP_IN_READ:
        return cl.clEnqueueReadBuffer(queue, rig.out, CL_TRUE, 0, sizeof(cl_uint), &(cl_uint){0}, 0,
                                      NULL, NULL);
    case DROP_IN_MAP:
        return map_and_unmap();
    case LIBRARY_WAIT:
        return hywait_wait(own, HYWAIT_FOREVER, NULL, NULL);
    case LIBRARY_FINISH:
        return hywait_finish(attached, HYWAIT_FOREVER, NULL);
    case LIBRARY_TIMED:
        return hywait_wait(own, hywait_after(DISTANT_NS), NULL, NULL);
    case LIBRARY_ALL:
        return hywait_wait_all(2, (cl_event[]){own, own}, HYWAIT_FOREVER, NULL, NULL);
    case LIBRARY_ANY:
        return hywait_wait_any(2, (cl_event[]){never, own}, HYWAIT_FOREVER, NULL, &(size_t){0},
                               NULL);
    case LIBRARY_PORT:
        return wait_in_port();
    case LIBRARY_FEED:
        return hywait_feed(attached, HYWAIT_FOREVER, NULL);
    default:
        return -EINVAL;
    }
}

struct wait simulation_wait(void)
{
    int64_t began_ns = rig_now();
    REQUIRE_OK(wait_in_chosen_way());
    int64_t returned_ns = rig_now(), end_ns = rig.sim->end_ns(witness);
    /* Feeding is late only once the device has run out of work. */
    REQUIRE(end_ns >= 0 || chosen_way == LIBRARY_FEED);
    int64_t due_ns = end_ns < 0 ? returned_ns : hywait__max(end_ns, began_ns);
    return (struct wait){.needed_ns = due_ns - began_ns, .late_ns = returned_ns - due_ns};
}

struct wait simulation_round(struct launch launch)
{
    simulation_launch(launch);
    return simulation_wait();
}

void run_apart(void (*measure)(const void *input, void *result), const void *input, void *result,
               size_t result_size)
{
    void *shared =
        mmap(NULL, result_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(shared != MAP_FAILED);
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0) {
        measure(input, shared);
        _exit(EXIT_SUCCESS);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    REQUIRE_OK(status);
    memcpy(result, shared, result_size);
    munmap(shared, result_size);
}
