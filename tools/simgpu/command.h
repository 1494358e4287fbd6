/*
 * Commands and their events. A command starts when nothing blocks it, and ends on a timer, which is
 * when it touches memory. It is signalled once its batch has ended: then waits for it return, and
 * its callbacks fall due.
 */
#ifndef HYWAIT_TOOLS_SIMGPU_COMMAND_H
#define HYWAIT_TOOLS_SIMGPU_COMMAND_H

#include "tools/simgpu/driver.h"

/* Bytes laid out in rows and slices. */
struct sim_view {
    char *base;
    size_t row_pitch, slice_pitch;
    bool on_host;
};

struct sim_command {
    int64_t duration_ns;
    cl_int outcome;
    bool touches_host;
    bool open_ended; /* It runs until sim_end_early. */
    cl_mem held[2];
    /* Either may be NULL. Neither is called once the command has failed. */
    void (*on_start)(cl_event event);
    void (*on_end)(cl_event event);
    void *scratch; /* Freed with the command. */
    union {
        struct {
            struct sim_view to, from;
            size_t region[3];
        } copy;
        struct {
            cl_uint *words;
            size_t word_count, first_item, item_count;
            cl_uint values[3];
        } kernel;
        size_t pointer_count;
    };
};

/* What every enqueue is told. */
struct sim_request {
    cl_command_queue queue;
    cl_command_type type;
    cl_bool blocking;
    cl_uint wait_count;
    const cl_event *wait_list;
    cl_event *event;
};
#define SIM_EVENT_PARAMETERS cl_uint wait_count, const cl_event *wait_list, cl_event *event
#define SIM_REQUEST(type, blocking) \
    (&(struct sim_request){queue, type, blocking, wait_count, wait_list, event})

enum sim_stage {
    SIM_BLOCKED,
    SIM_STARTED,
    SIM_ENDED,
    SIM_SIGNALLED
};

struct _cl_event {
    struct sim_object object;
    cl_context context;
    cl_command_queue queue; /* NULL for a user event. */
    cl_command_type type;
    enum sim_stage stage;
    bool closes_batch;
    bool covers_queue; /* It waits for every earlier command. */
    bool drains;       /* The device idles after it. */
    size_t blockers;
    uint64_t serial;    /* In the order of enqueueing. */
    uint64_t end_order; /* In the order of ending, over all queues. */
    int64_t queued_ns, submitted_ns, start_ns, end_ns;
    int64_t earliest_end_ns; /* Lets a sleeping wait skip the commands ahead. */
    struct sim_command command;
    STAILQ_HEAD(, sim_dependent) dependents;
    STAILQ_HEAD(, sim_callback) callbacks;
    TAILQ_ENTRY(_cl_event) in_queue;
    LIST_ENTRY(_cl_event) in_running;
    STAILQ_ENTRY(_cl_event) in_unpublished;
};

struct _cl_command_queue {
    struct sim_object object;
    cl_context context;
    cl_device_id device;
    cl_command_queue_properties properties;
    cl_queue_properties property_list[5];
    size_t property_list_size;
    TAILQ_HEAD(sim_commands, _cl_event) commands; /* Those not yet signalled. */
    cl_event first_unflushed;
    cl_event barrier; /* The last one, until it ends. */
    size_t pending;   /* Those not yet ended. */
    size_t running;
    int64_t idle_until_ns;
    bool failed; /* Some command has. */
    /* Places in the order of ending. */
    uint64_t last_end_order, failed_marker_order, waited_order;
};

/* command.c */
cl_event sim_create_event(cl_context context, cl_command_queue queue, cl_command_type type);
cl_int sim_check_request(const struct sim_request *request);
/* Takes a request that passed the check. */
cl_int sim_enqueue(const struct sim_request *request, const struct sim_command *command);
/* The two halves of that which never block. The caller owns a reference to the event. */
void sim_charge_enqueue(const struct sim_request *request);
cl_event sim_add_command(const struct sim_request *request, const struct sim_command *command);
/* Checks and enqueues a command that only keeps its place in the order. */
cl_int sim_enqueue_nothing(const struct sim_request *request);
void sim_flush(cl_command_queue queue);
void sim_end_command(void *ended);
void sim_end_early(cl_event event, int64_t when_ns); /* If it is running, and would end later. */
/* Counts a thread into or out of the driver's wait, which sets the speed of a CPU device. */
void sim_count_waiter(cl_context context, bool entering);
/* The context of an event, which some drivers reach through its queue. */
cl_context sim_context_of(cl_event event);

/* queue.c: a queue at the start of an object of this size. */
cl_command_queue sim_create_queue(cl_context context, cl_device_id device,
                                  cl_command_queue_properties properties, size_t size,
                                  void (*clean_up)(void *));

/*
 * launch.c: makes a command, whose arguments are set, play the kernel of this name. Returns the
 * index of the argument that gives its duration, or 0 if none does.
 */
size_t sim_cast_kernel(struct sim_command *command, const char *name);

/* wait.c */
void sim_count_wait(bool blocked, bool sleeping, int64_t since_ns);
void sim_wait(size_t count, const cl_event *events);
cl_int sim_finish(cl_command_queue queue);
/* Blocks until the queue's commands are done, without counting as one of the program's waits. */
void sim_drain(cl_command_queue queue);
/* Spins while the queue is full and working: never behind a user event that is unset. */
void sim_stall_for_room(cl_command_queue queue);
/* Blocks while the device works towards the event: never behind a user event that is unset. */
void sim_stall(cl_event event, bool spinning);
/* Spins while the device works on what any queue of the context has been given so far. */
void sim_stall_context(cl_context context);
/* A synchronisation point: the host now sees all that ended up to this place in the order. */
void sim_synchronise(uint64_t end_order);
void sim_publish_later(cl_event event);
cl_int sim_visible_status(cl_event event);

/* callback.c */
void sim_schedule_callbacks(cl_event event, int64_t signalled_ns);
/* Blocks until the callbacks of all that ended up to this place in the order have returned. */
void sim_await_callbacks(cl_context context, uint64_t end_order);

#endif
