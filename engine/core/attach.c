/* Attaching and detaching queues, and finding them by their handles. */
#include "engine/core/queue.h"

#include "engine/core/watch.h"
#include "engine/opencl/blocker.h"
#include "engine/os/error.h"
#include "engine/os/pressure.h"
#include "engine/trace/trace.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BUCKETS 256

/* Serialises attaching. Lookups do without. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static hywait_queue *_Atomic buckets[BUCKETS];
static atomic_uint attached_count;
static unsigned ever_attached;
static hywait_queue *_Atomic foreign;

static hywait_queue *_Atomic *bucket_of(cl_command_queue handle)
{
    return &buckets[(hywait__mix(0, (uintptr_t)handle) >> 16) % BUCKETS];
}

/* The thread that held a lock at the fork does not exist in the child. */
static void reset_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    for (size_t i = 0; i <= BUCKETS; i++) {
        for (hywait_queue *queue = i < BUCKETS ? buckets[i] : foreign; queue; queue = queue->next) {
            queue->handle_users = 0;
            if (queue->references)
                pthread_mutex_init(&queue->ledger->lock, NULL);
        }
    }
}

static void set_up(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
    hywait__cpu_quota();
}

/* Only the heads of the big tables are cleared, so that unused pages cost nothing. */
static struct hywait__ledger *new_ledger(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    struct hywait__ledger *ledger = malloc(sizeof *ledger);
    struct hywait__watch *unsettled = malloc(sizeof *unsettled);
    if (!ledger || !unsettled) {
        free(ledger);
        free(unsettled);
        return NULL;
    }
    memset(ledger, 0, offsetof(struct hywait__ledger, tallies.names));
    memset(&ledger->timeline, 0, offsetof(struct hywait__timeline, events));
    memset(&ledger->estimator, 0, offsetof(struct hywait__estimator, models));
    ledger->unsettled = unsettled;
    pthread_mutex_init(&ledger->lock, NULL);
    return ledger;
}

static void free_ledger(struct hywait__ledger *ledger)
{
    if (!ledger)
        return;
    pthread_mutex_destroy(&ledger->lock);
    free(ledger->unsettled);
    free(ledger);
}

hywait_queue *hywait__queue_peek(cl_command_queue handle)
{
    hywait_queue *queue = handle ? atomic_load(bucket_of(handle)) : NULL;
    while (queue && atomic_load(&queue->key) != handle)
        queue = queue->next;
    return queue;
}

static bool try_retain(hywait_queue *queue)
{
    unsigned references = atomic_load(&queue->references);
    while (references)
        if (atomic_compare_exchange_weak(&queue->references, &references, references + 1))
            return true;
    return false;
}

hywait_queue *hywait__queue_find(cl_command_queue handle)
{
    hywait_queue *queue = hywait__queue_peek(handle);
    if (!queue || !try_retain(queue))
        return NULL;
    /* The record may have been reused since the peek. */
    if (atomic_load(&queue->key) == handle)
        return queue;
    hywait__queue_release(queue);
    return NULL;
}

int hywait__queue_acquire(hywait_queue *queue)
{
    if (!queue)
        return hywait__fail(EINVAL, "the queue is NULL");
    if (!atomic_load(&queue->key) || !try_retain(queue))
        return hywait__fail(EINVAL, "the queue is not attached");
    return 0;
}

void hywait__queue_retain(hywait_queue *queue)
{
    atomic_fetch_add(&queue->references, 1);
}

void hywait__queue_release(hywait_queue *queue)
{
    if (atomic_fetch_sub(&queue->references, 1) != 1)
        return;
    if (queue->ledger->finish_marker.event)
        hywait__cl.clReleaseEvent(queue->ledger->finish_marker.event);
    if (queue->ledger->spent_marker)
        hywait__cl.clReleaseEvent(queue->ledger->spent_marker);
    hywait__feeder_free(queue->notify.feeder);
    hywait__subscription_end(queue->notify.subscription);
    if (queue->retained)
        hywait__cl.clReleaseCommandQueue(queue->handle);
    free_ledger(queue->ledger);
    atomic_store(&queue->taken, false);
}

hywait_queue *hywait__queue_foreign(void)
{
    hywait_queue *queue = atomic_load(&foreign);
    if (!queue) {
        hywait_queue *fresh = calloc(1, sizeof *fresh);
        struct hywait__ledger *ledger = new_ledger();
        if (fresh && ledger) {
            struct hywait__spec spec;
            hywait__spec_default(&spec);
            fresh->ledger = ledger;
            hywait__queue_adopt(fresh, &spec);
            fresh->references = 1;
            if (atomic_compare_exchange_strong(&foreign, &queue, fresh))
                queue = fresh;
        }
        if (!queue || queue != fresh) {
            free_ledger(ledger);
            free(fresh);
        }
    }
    if (queue)
        hywait__queue_retain(queue);
    return queue;
}

static int take_record(cl_command_queue handle, hywait_queue **record)
{
    if (hywait__queue_peek(handle))
        return hywait__fail(EEXIST, "the queue is attached already");
    if (attached_count == HYWAIT_MAX_QUEUES)
        return hywait__fail(ENOSPC, "at most %d queues can be attached", HYWAIT_MAX_QUEUES);
    hywait_queue *_Atomic *bucket = bucket_of(handle);
    for (*record = atomic_load(bucket); *record; *record = (*record)->next)
        if (!atomic_exchange(&(*record)->taken, true))
            return 0;
    *record = calloc(1, sizeof **record);
    if (!*record)
        return hywait__fail(ENOMEM, "no memory to attach a queue");
    (*record)->taken = true;
    (*record)->next = atomic_load(bucket);
    atomic_store(bucket, *record);
    return 0;
}

static int enlist(const hywait_queue *wanted, const struct hywait__spec *spec,
                  hywait_queue **attached)
{
    struct hywait__ledger *ledger = new_ledger();
    if (!ledger)
        return hywait__fail(ENOMEM, "no memory to attach a queue");
    hywait_queue *queue = NULL;
    pthread_mutex_lock(&lock);
    int error = take_record(wanted->handle, &queue);
    if (!error) {
        queue->handle = wanted->handle;
        queue->number = ever_attached++;
        queue->in_order = wanted->in_order;
        queue->borrowed = wanted->borrowed;
        queue->retained = !wanted->borrowed;
        queue->driver = wanted->driver;
        queue->ledger = ledger;
        queue->layer_data = NULL;
        queue->notify = (struct hywait__notify){.feeder = NULL};
        hywait__queue_adopt(queue, spec);
        atomic_store(&queue->references, 1);
        atomic_store(&queue->key, wanted->handle);
        attached_count++;
        *attached = queue;
    }
    pthread_mutex_unlock(&lock);
    if (error)
        free_ledger(ledger);
    return error;
}

static int attach(cl_command_queue handle, const char *policy, bool borrowed,
                  hywait_queue **attached)
{
    if (!handle || !attached)
        return hywait__fail(EINVAL, "the queue, or the place for its handle, is NULL");
    *attached = NULL;
    struct hywait__spec spec;
    if (!policy)
        hywait__spec_default(&spec);
    int error = policy ? hywait__spec_parse(policy, &spec) : 0;
    hywait_queue wanted = {.handle = handle, .borrowed = borrowed};
    if (!error)
        error = hywait__driver_of_queue(handle, &wanted.driver);
    if (error)
        return error;

    cl_command_queue_properties properties;
    cl_int code = hywait__cl.clGetCommandQueueInfo(handle, CL_QUEUE_PROPERTIES, sizeof properties,
                                                   &properties, NULL);
    if (!code && !borrowed)
        code = hywait__cl.clRetainCommandQueue(handle);
    if (code)
        return hywait__fail_cl(code, "attaching the queue");
    wanted.in_order = !(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    hywait__trace_obey_environment();
    error = enlist(&wanted, &spec, attached);
    if (error && !borrowed)
        hywait__cl.clReleaseCommandQueue(handle);
    return error;
}

int hywait_attach(cl_command_queue queue, const char *policy, hywait_queue **attached)
{
    return attach(queue, policy, false, attached);
}

int hywait__attach_borrowed(cl_command_queue handle, const char *policy, hywait_queue **attached)
{
    return attach(handle, policy, true, attached);
}

void hywait_detach(hywait_queue *queue)
{
    if (!queue || !atomic_exchange(&queue->key, NULL))
        return;
    /*
     * Pairs with hywait__queue_rehearse: it sees no key, or we see it here. It cannot be waited
     * for, as the driver may be calling us back from inside it.
     */
    if (queue->borrowed && atomic_load(&queue->handle_users))
        queue->retained = hywait__cl.clRetainCommandQueue(queue->handle) == CL_SUCCESS;
    attached_count--;
    hywait__blocker_purge();
    hywait__queue_release(queue);
}
