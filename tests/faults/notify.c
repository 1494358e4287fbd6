/* The library's scripts for ports, callbacks and feeding. */
#include "tests/faults/scene.h"

#include <liburing.h>
#include <poll.h>

#define ENTRIES 3 /* Two jobs, and one that is cancelled. */
/* With no caller to tell, the watcher tries again until a shortage passes. This one does. */
#define SHORTAGE_NS (30 * MS)

static struct job jobs[ENTRIES - 1];
static _Atomic cl_int statuses[ENTRIES];
static atomic_int calls[ENTRIES], destructions;

static void record(uint64_t index, cl_int status)
{
    REQUIRE(index < ENTRIES);
    statuses[index] = status;
    calls[index]++;
}

static void pause_briefly(int64_t since_ns)
{
    if (rig_now() - since_ns > SHORTAGE_NS)
        fault_lift();
    rig_sleep(JOB_NS / 4);
}

static void check_entries(void)
{
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        /* The status is the only way to say that the memory was not synchronised. */
        if (statuses[i] == CL_OUT_OF_HOST_MEMORY && fault_struck_in("clWaitForEvents"))
            statuses[i] = clWaitForEvents(1, &jobs[i].event);
        job_check(&jobs[i], statuses[i]);
    }
    REQUIRE(statuses[ENTRIES - 1] == HYWAIT_CANCELLED);
    for (size_t i = 0; i < ENTRIES; i++)
        REQUIRE(calls[i] == 1);
}

static void collect(hywait_port *port, struct io_uring *ring)
{
    struct io_uring_cqe *posted;
    while (ring && io_uring_peek_cqe(ring, &posted) == 0) {
        record(posted->user_data, posted->res);
        io_uring_cqe_seen(ring, posted);
    }
    struct hywait_completion completion;
    if (poll(&(struct pollfd){.fd = hywait_port_fd(port), .events = POLLIN}, 1, 0) == 1 &&
        hywait_port_drain(port, &completion, 1) == 1)
        record(completion.user_data, completion.status);
}

static void abandon(cl_event user_event)
{
    REQUIRE_OK(clSetUserEventStatus(user_event, CL_COMPLETE));
    REQUIRE_OK(clReleaseEvent(user_event));
}

static void serve(hywait_port *port, struct io_uring *ring)
{
    hywait_ticket ticket = 0;
    cl_event stuck = rig_user_event(&rig);
    PERSIST(hywait_port_add(port, stuck, ENTRIES - 1, &ticket));
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        job_start(&jobs[i]);
        PERSIST(hywait_port_add(port, jobs[i].event, i, NULL));
    }
    REQUIRE_OK(hywait_port_cancel(port, ticket));
    for (int64_t since_ns = rig_now(); calls[0] + calls[1] + calls[2] < ENTRIES;) {
        pause_briefly(since_ns);
        collect(port, ring);
    }
    hywait_port_close(port);
    collect(port, ring);
    hywait_port_destroy(port);
    check_entries();
    abandon(stuck);
    scene_close();
}

static void use_port_of(int (*create)(hywait_port **))
{
    hywait_port *port = NULL;
    scene_open();
    PERSIST(create(&port));
    serve(port, NULL);
}

void use_ports(void)
{
    use_port_of(hywait_port_create);
}

void use_threadless_port(void)
{
    use_port_of(hywait_port_create_threadless);
}

/* Where the system has no such rings, an ordinary port stands in. */
void use_uring_port(void)
{
    struct io_uring ring;
    hywait_port *port = NULL;
    if (io_uring_queue_init(ENTRIES, &ring, 0) != 0) {
        use_ports();
        return;
    }
    if (hywait_port_create_uring(ring.ring_fd, &port) == -EOPNOTSUPP) {
        use_ports();
    } else {
        hywait_port_destroy(port);
        scene_open();
        PERSIST(hywait_port_create_uring(ring.ring_fd, &port));
        serve(port, &ring);
    }
    io_uring_queue_exit(&ring);
}

static void on_event(cl_event event, cl_int status, void *count)
{
    (void)event;
    record((uint64_t)((atomic_int *)count - calls), status);
}

static void count_destruction(void *data)
{
    (void)data;
    destructions++;
}

static void await_destructions(int count)
{
    for (int64_t since_ns = rig_now(); destructions < count;)
        pause_briefly(since_ns);
}

void use_callbacks(void)
{
    hywait_ticket ticket = 0;
    scene_open();
    cl_event stuck = rig_user_event(&rig);
    PERSIST(hywait_on_event(stuck, on_event, &calls[ENTRIES - 1], count_destruction, &ticket));
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        job_start(&jobs[i]);
        PERSIST(hywait_on_event(jobs[i].event, on_event, &calls[i], count_destruction, NULL));
    }
    REQUIRE_OK(hywait_callback_cancel(ticket));
    await_destructions(ENTRIES);
    check_entries();
    abandon(stuck);
    scene_close();
    REQUIRE(destructions == ENTRIES);
}

void use_queue_callback(void)
{
    scene_open();
    PERSIST(hywait_on_queue(queue, on_event, &calls[0], count_destruction));
    job_start(&jobs[0]);
    hywait_detach(queue);
    await_destructions(1);
    REQUIRE(calls[0] == 2);
    job_check(&jobs[0], clWaitForEvents(1, &jobs[0].event));
    queue = NULL;
    scene_close();
}

void use_feed(void)
{
    scene_open();
    for (int step = 0; step < 4; step++) {
        REQUIRE_OK(clReleaseEvent(rig_run(&rig, rig.queue, JOB_NS)));
        PERSIST(hywait_feed(queue, HYWAIT_FOREVER, NULL));
    }
    scene_close();
}
