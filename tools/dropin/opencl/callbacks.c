#include "tools/dropin/opencl/callbacks.h"

#include <pthread.h>
#include <stdlib.h>

#include "tools/dropin/opencl/hazards.h"
#include "tools/dropin/opencl/layer.h"

#define ABANDONED_NS HYWAIT__SECOND /* Some drivers never call back for a failure. */
#define BURNT_NS HYWAIT__MS
#define WATCHED_SAMPLES 6
#define FIRST_PAUSE_NS HYWAIT__SECOND
#define LONGEST_PAUSE_NS (64 * HYWAIT__SECOND)

typedef void(CL_CALLBACK *event_callback)(cl_event event, cl_int status, void *data);

struct registration {
    event_callback function;
    void *data;
};

/*
 * A race between the driver's callback and another way of knowing that the work has ended: one of
 * the program's own waits or, once the driver's thread is seen to spin, the watcher.
 */
struct sample {
    struct registration program; /* Its function is NULL if the watcher delivers it. */
    struct hywait__driver *driver;
    uint32_t thread;
    int64_t registered_ns;
    uint64_t command;
    /* Under the lock. */
    int64_t seen_ns;
    unsigned users;
};

static struct {
    struct hywait__lock lock;
    struct sample *current;
    const struct layer_queue *_Atomic queue; /* Its queue, until it is seen. Only compared. */
    unsigned to_watch; /* Samples that the watcher is still to take part in. */
    int64_t watch_again_ns, pause_ns;
} sampling = {.pause_ns = FIRST_PAUSE_NS};

static void deliver(cl_event event, cl_int status, void *data)
{
    const struct registration *registration = data;
    /* Only the watcher's stop at exit cancels. A later exit handler may yet wait for the call. */
    if (status == HYWAIT_CANCELLED)
        hywait__cl.clSetEventCallback(event, CL_COMPLETE, registration->function,
                                      registration->data);
    else
        registration->function(event, status, registration->data);
}

static bool take_over(cl_event event, struct registration program)
{
    struct registration *kept = malloc(sizeof *kept);
    if (!kept)
        return false;
    *kept = program;
    if (hywait_on_event(event, deliver, kept, free, NULL) == 0)
        return true;
    free(kept);
    return false;
}

void callbacks_see_wait(struct layer_queue *queue)
{
    if (!queue || sampling.queue != queue)
        return;
    uint64_t ended = hywait__queue_progress(queue->stream.queue).ended;
    hywait__lock(&sampling.lock);
    if (sampling.queue == queue && ended >= sampling.current->command) {
        sampling.current->seen_ns = hywait__now();
        sampling.queue = NULL;
    }
    hywait__unlock(&sampling.lock);
}

static void leave(void *argument)
{
    struct sample *sample = argument;
    hywait__lock(&sampling.lock);
    bool last = --sample->users == 0;
    if (last && sampling.current == sample) {
        sampling.current = NULL;
        sampling.queue = NULL;
    }
    hywait__unlock(&sampling.lock);
    if (last)
        free(sample);
}

static void see_end(cl_event event, cl_int status, void *argument)
{
    struct sample *sample = argument;
    (void)event;
    hywait__lock(&sampling.lock);
    if (status != HYWAIT_CANCELLED && !sample->seen_ns)
        sample->seen_ns = hywait__now();
    hywait__unlock(&sampling.lock);
}

/* With the lock held. Each burst of watched samples is followed by a longer pause. */
static void watch_samples(int64_t now_ns, unsigned count)
{
    if (now_ns < sampling.watch_again_ns)
        return;
    sampling.to_watch = count;
    sampling.watch_again_ns = now_ns + sampling.pause_ns;
    sampling.pause_ns = hywait__min(2 * sampling.pause_ns, LONGEST_PAUSE_NS);
}

static void CL_CALLBACK time_callback(cl_event event, cl_int status, void *argument)
{
    static _Thread_local int64_t left_cpu_ns; /* When this thread last left here. */
    struct sample *sample = argument;
    struct registration program = sample->program;
    int64_t now_ns = hywait__now(), used_ns = hywait__thread_cpu_ns() - left_cpu_ns;
    bool spun = sample->thread != hywait__thread_number() && used_ns >= BURNT_NS &&
                used_ns > (now_ns - sample->registered_ns) / 4;
    hywait__lock(&sampling.lock);
    int64_t late_ns = sample->seen_ns ? now_ns - sample->seen_ns : 0;
    hywait__driver_saw_callback(sample->driver, late_ns);
    if (program.function && spun)
        watch_samples(now_ns, WATCHED_SAMPLES);
    /* One prompt callback on a driver that was thought late is followed up at once. */
    if (!program.function && late_ns < BURNT_NS)
        sampling.to_watch = sample->driver->prompt_callbacks == HYWAIT__NO;
    hywait__unlock(&sampling.lock);
    leave(sample);
    if (program.function)
        program.function(event, status, program.data);
    left_cpu_ns = hywait__thread_cpu_ns();
}

/* Gives NULL if this callback is not to be timed. */
static struct sample *start_sample(struct layer_queue *queue, struct registration program,
                                   bool *watches)
{
    int64_t now_ns = hywait__now();
    hywait_queue *engine = queue->stream.queue;
    uint64_t command = hywait__queue_progress(engine).noted;
    hywait__lock(&sampling.lock);
    bool is_free = !sampling.current || now_ns - sampling.current->registered_ns > ABANDONED_NS;
    if (is_free && !program.function)
        watch_samples(now_ns, 1);
    *watches = sampling.to_watch > 0;
    struct sample *sample =
        is_free && (program.function || *watches) ? malloc(sizeof *sample) : NULL;
    if (sample) {
        *sample = (struct sample){program, engine->driver, hywait__thread_number(),
                                  now_ns,  command,        .users = 1U + *watches};
        sampling.to_watch -= *watches;
        sampling.current = sample;
        sampling.queue = engine->in_order ? queue : NULL;
    }
    hywait__unlock(&sampling.lock);
    return sample;
}

/* Gives the driver the program's callback, or with no function one of our own, timing it if due. */
static cl_int register_with_driver(struct layer_queue *queue, cl_event event,
                                   struct registration program)
{
    bool watches;
    struct sample *sample = start_sample(queue, program, &watches);
    if (!sample)
        return program.function ? hywait__cl.clSetEventCallback(event, CL_COMPLETE,
                                                                program.function, program.data)
                                : CL_SUCCESS;
    if (watches && hywait_on_event(event, see_end, sample, leave, NULL) != 0)
        sample->users--; /* No other thread counts on it yet. */
    cl_int result = hywait__cl.clSetEventCallback(event, CL_COMPLETE, time_callback, sample);
    if (result != CL_SUCCESS)
        leave(sample);
    return result;
}

static cl_int set_completion_callback(struct layer_queue *queue, cl_event event,
                                      struct registration program)
{
    hywait_queue *engine = queue->stream.queue;
    const struct hywait__driver *driver = engine->driver;
    bool is_judged =
        engine->prompt_callbacks == HYWAIT__AUTO && !driver->recognised && !driver->on_cpu;
    /* The watcher would flush, and an unknown driver's flush might wait for the user event. */
    if (is_judged && user_events_are_unset())
        return hywait__cl.clSetEventCallback(event, CL_COMPLETE, program.function, program.data);
    if (hywait__driver_callbacks(driver, engine->prompt_callbacks) == HYWAIT__NO) {
        /* The sample comes first, as the program's callback may release the event at once. */
        if (is_judged)
            register_with_driver(queue, event, (struct registration){0});
        if (take_over(event, program))
            return CL_SUCCESS;
    }
    return is_judged
               ? register_with_driver(queue, event, program)
               : hywait__cl.clSetEventCallback(event, CL_COMPLETE, program.function, program.data);
}

/* Bad arguments are the driver's to answer, and it calls back promptly for user events. */
static cl_int set_event_callback(cl_event event, cl_int state, event_callback function, void *data)
{
    int program_errno = errno;
    struct layer_queue *queue =
        function && state == CL_COMPLETE ? queue_hold_for_event(event) : NULL;
    cl_int result =
        queue && !queue->stream.queue->is_off
            ? set_completion_callback(queue, event, (struct registration){function, data})
            : hywait__cl.clSetEventCallback(event, state, function, data);
    queue_drop(queue);
    errno = program_errno;
    return result;
}

static void reset_in_child(void)
{
    sampling.lock = (struct hywait__lock){0};
}

void intercept_callbacks(cl_icd_dispatch *table)
{
    pthread_atfork(NULL, NULL, reset_in_child);
    table->clSetEventCallback = set_event_callback;
}
