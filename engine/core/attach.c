/* Attaching and detaching queues, and finding them by their streams. */
#include "engine/core/queue.h"

#include "engine/core/status.h"
#include "engine/os/error.h"
#include "engine/os/map.h"
#include "engine/os/pressure.h"
#include "engine/trace/trace.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A record rests behind so many others before its reuse, so that a stale handle is noticed. */
#define RESTING_RECORDS 64

static struct hywait__map by_stream;
static hywait_queue *_Atomic unattached;

static struct hywait__lock lock; /* Guards the rest. */
static hywait_queue *records, *first_free, *last_free;
static unsigned free_count, attached_count, ever_attached;

/* The thread that held a lock at the fork does not exist in the child. */
static void reset_in_child(void)
{
    lock = by_stream.lock = (struct hywait__lock){0};
    for (hywait_queue *queue = records; queue; queue = queue->next)
        if (queue->references)
            queue->state->lock = lock;
}

static void set_up(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
    /* These read files at their first call, which a wait must not. */
    hywait__cpu_quota();
    hywait__futex_is_coarse();
}

/* Only the heads of the big tables are cleared, so that unused pages cost nothing. */
static struct hywait__queue_state *new_state(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    struct hywait__queue_state *state = malloc(sizeof *state);
    if (!state)
        return NULL;
    memset(state, 0, offsetof(struct hywait__queue_state, tallies.names));
    memset(&state->timeline, 0, offsetof(struct hywait__timeline, events));
    memset(&state->estimator, 0, offsetof(struct hywait__estimator, models));
    return state;
}

hywait_queue *hywait__queue_peek(const void *stream)
{
    return hywait__map_get(&by_stream, stream);
}

bool hywait__queue_try_retain(hywait_queue *queue)
{
    unsigned references = atomic_load(&queue->references);
    while (references)
        if (atomic_compare_exchange_weak(&queue->references, &references, references + 1))
            return true;
    return false;
}

hywait_queue *hywait__queue_find(const void *stream)
{
    hywait_queue *queue = hywait__queue_peek(stream);
    if (!queue || !hywait__queue_try_retain(queue))
        return NULL;
    /* The record may have been reused since the peek. */
    if (queue->stream == stream)
        return queue;
    hywait__queue_release(queue);
    return NULL;
}

int hywait__queue_acquire(hywait_queue *queue)
{
    if (!queue)
        return hywait__fail(EINVAL, "the queue is NULL");
    if (!queue->attached || !hywait__queue_try_retain(queue))
        return hywait__fail(EINVAL, "the queue is not attached");
    return 0;
}

int hywait__queue_acquire_of(hywait_queue *queue, const struct hywait__source *source)
{
    int error = hywait__queue_acquire(queue);
    if (error || queue->driver->source == source)
        return error;
    hywait__queue_release(queue);
    return hywait__fail(EINVAL, "the queue belongs to another GPU API");
}

void hywait__queue_retain(hywait_queue *queue)
{
    atomic_fetch_add(&queue->references, 1);
}

bool hywait__queue_extend(hywait_queue *queue, struct hywait__extension *extension)
{
    hywait__lock(&queue->state->lock);
    bool is_new = !hywait__queue_extension(queue, extension->destroy);
    if (is_new) {
        extension->next = queue->extensions;
        queue->extensions = extension;
    }
    hywait__unlock(&queue->state->lock);
    return is_new;
}

/* With the lock held. */
static void free_record(hywait_queue *queue)
{
    queue->next_free = NULL;
    *(free_count++ ? &last_free->next_free : &first_free) = queue;
    last_free = queue;
}

void hywait__queue_release(hywait_queue *queue)
{
    if (atomic_fetch_sub(&queue->references, 1) != 1)
        return;
    const struct hywait__source *source = queue->driver->source;
    hywait__status_close(queue);
    if (queue->state->finish_marker.event)
        source->release(queue->state->finish_marker.event);
    if (queue->state->spent_marker)
        source->release(queue->state->spent_marker);
    for (struct hywait__extension *extension = queue->extensions, *next; extension;
         extension = next) {
        next = extension->next;
        extension->destroy(extension);
    }
    source->release_stream(queue->stream);
    free(queue->state);
    hywait__lock(&lock);
    free_record(queue);
    hywait__unlock(&lock);
}

/* With the lock held. Gives a record that no thread can retain yet, or NULL without memory. */
static hywait_queue *take_record(const struct hywait__stream *stream,
                                 const struct hywait__spec *spec)
{
    struct hywait__queue_state *state = new_state();
    bool reuses = free_count > RESTING_RECORDS;
    hywait_queue *queue = !state ? NULL : reuses ? first_free : calloc(1, sizeof *queue);
    if (!queue) {
        free(state);
        return NULL;
    }
    if (reuses) {
        first_free = queue->next_free;
        free_count--;
    } else {
        queue->next = records;
        records = queue;
    }
    queue->driver = stream->driver;
    queue->stream = stream->handle;
    queue->in_order = stream->in_order;
    queue->observed = stream->observed;
    queue->state = state;
    queue->extensions = NULL;
    queue->number = stream->handle ? ever_attached : HYWAIT__NO_INDEX;
    queue->changes_seen = 0;
    queue->was_ordered = false;
    hywait__queue_adopt(queue, spec);
    return queue;
}

/* Lists a new queue. If nobody has chosen its policy, a rule in a file may. */
static void introduce(hywait_queue *queue, const char *device, bool has_policy)
{
    struct hywait__spec spec;
    const struct hywait__subject subject = {.index = queue->number, .device = device ? device : ""};
    const char *policy = has_policy ? NULL : hywait__rules_choose(hywait__config(), &subject);
    if (policy && hywait__spec_parse(policy, &spec) == 0)
        hywait__queue_adopt(queue, &spec);
    hywait__status_open(queue, device);
}

hywait_queue *hywait__queue_unattached(void)
{
    if (!unattached) {
        struct hywait__spec spec;
        bool has_policy = hywait__spec_default(&spec);
        hywait__lock(&lock);
        hywait_queue *queue = unattached ? NULL : take_record(&(struct hywait__stream){0}, &spec);
        if (queue) {
            queue->references = 1;
            unattached = queue;
        }
        hywait__unlock(&lock);
        if (queue)
            introduce(queue, NULL, has_policy);
    }
    hywait_queue *queue = unattached;
    if (queue)
        hywait__queue_retain(queue);
    return queue;
}

static int enlist(const struct hywait__stream *stream, const struct hywait__spec *spec,
                  hywait_queue **attached)
{
    if (hywait__queue_peek(stream->handle))
        return hywait__fail(EEXIST, "the queue is attached already");
    if (attached_count == HYWAIT_MAX_QUEUES)
        return hywait__fail(ENOSPC, "at most %d queues can be attached", HYWAIT_MAX_QUEUES);
    hywait_queue *queue = take_record(stream, spec);
    if (queue && hywait__map_put(&by_stream, stream->handle, queue)) {
        queue->references = 1;
        queue->attached = true;
        ever_attached++;
        attached_count++;
        *attached = queue;
        return 0;
    }
    if (queue) {
        free(queue->state);
        free_record(queue);
    }
    return hywait__fail(ENOMEM, "no memory to attach a queue");
}

int hywait__attach(const struct hywait__stream *stream, const char *policy, hywait_queue **attached)
{
    struct hywait__spec spec;
    bool has_policy = policy || hywait__spec_default(&spec);
    int error = policy ? hywait__spec_parse(policy, &spec) : 0;
    if (error)
        return error;
    hywait__trace_obey_environment();
    hywait__lock(&lock);
    error = enlist(stream, &spec, attached);
    hywait__unlock(&lock);
    if (!error)
        introduce(*attached, stream->device, has_policy);
    return error;
}

void hywait_detach(hywait_queue *queue)
{
    if (!queue || !atomic_exchange(&queue->attached, false))
        return;
    hywait__lock(&lock);
    hywait__map_remove(&by_stream, queue->stream);
    attached_count--;
    hywait__unlock(&lock);
    hywait__queue_release(queue);
}
