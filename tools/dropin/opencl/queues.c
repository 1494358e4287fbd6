#include "tools/dropin/opencl/queues.h"

#include <CL/cl_ext.h>
#include <stdlib.h>

#include "engine/os/error.h"
#include "engine/os/os.h"
#include "tools/dropin/opencl/accounts.h"
#include "tools/dropin/opencl/layer.h"
#include "tools/dropin/rules.h"
#include "tools/dropin/settings.h"

#define EVENT_POLICY_SLOTS 1024

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* For the list. */
static LIST_HEAD(, layer_queue) queues;

/* For rules on kernels. A collision or a race only gives one wait another policy. */
static bool policies_follow_kernels;
static struct event_policy {
    _Atomic cl_event event;
    const char *_Atomic policy;
} event_policies[EVENT_POLICY_SLOTS];

static struct event_policy *event_policy_slot(cl_event event)
{
    return &event_policies[hywait__mix(0, (uintptr_t)event) % EVENT_POLICY_SLOTS];
}

static void remember_policy(struct layer_queue *queue, const char *policy, cl_event event)
{
    struct event_policy *slot = event_policy_slot(event);
    if (policy)
        queue->kernel_policy = policy;
    if (event && (policy || slot->event == event)) {
        slot->event = event;
        slot->policy = policy;
    }
}

void queue_note(struct layer_queue *queue, const struct hywait__work *work, const char *policy,
                const cl_event *event)
{
    atomic_store_explicit(&queue->pending, true, memory_order_relaxed);
    atomic_store_explicit(&queue->may_stall_release, true, memory_order_relaxed);
    if (policies_follow_kernels)
        remember_policy(queue, policy, event ? *event : NULL);
    if (hywait__queue_note(queue->engine, work, event ? *event : NULL))
        hywait__cl.clFlush(queue->handle);
}

struct hywait_options options_for_queue(struct layer_queue *queue)
{
    struct hywait_options options = {.size = sizeof options};
    if (policies_follow_kernels)
        options.policy = atomic_exchange(&queue->kernel_policy, NULL);
    return options;
}

struct hywait_options options_for_events(cl_uint count, const cl_event *events)
{
    struct hywait_options options = {.size = sizeof options};
    for (cl_uint i = 0; policies_follow_kernels && events && i < count && !options.policy; i++) {
        const struct event_policy *slot = event_policy_slot(events[i]);
        options.policy = slot->event == events[i] ? slot->policy : NULL;
    }
    return options;
}

struct layer_queue *queue_hold(struct layer_queue *queue)
{
    if (queue)
        atomic_fetch_add(&queue->users, 1);
    return queue;
}

static void lock_list(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_list(void)
{
    pthread_mutex_unlock(&lock);
}

/* Returns the count before. Once it is 0 it stays so. */
static unsigned change_unless_zero(atomic_uint *counter, int change)
{
    unsigned count = *counter;
    while (count && !atomic_compare_exchange_weak(counter, &count, count + (unsigned)change))
        continue;
    return count;
}

size_t queues_hold_busy(cl_context context, struct layer_queue **held, size_t room)
{
    size_t count = 0;
    lock_list();
    for (struct layer_queue *queue = LIST_FIRST(&queues); queue && count < room;
         queue = LIST_NEXT(queue, link))
        if (queue->context == context && queue->may_stall_release && !queue->reordered &&
            !hywait__queue_is_idle(queue->engine) && change_unless_zero(&queue->users, +1))
            held[count++] = queue;
    unlock_list();
    return count;
}

/* The last user gives the driver the program's last release. */
cl_int queue_drop(struct layer_queue *queue)
{
    if (!queue || atomic_fetch_sub(&queue->users, 1) != 1)
        return CL_SUCCESS;
    cl_command_queue handle = queue->handle;
    lock_list();
    LIST_REMOVE(queue, link);
    unlock_list();
    account_close(handle);
    queue->engine->layer_data = NULL;
    hywait_detach(queue->engine);
    free(queue);
    return hywait__cl.clReleaseCommandQueue(handle);
}

static cl_queue_properties find_property(const cl_queue_properties *list, cl_queue_properties name)
{
    for (; list && *list; list += 2)
        if (*list == name)
            return list[1];
    return 0;
}

/* The user's word outranks the program's hint. */
static const char *choose_policy(unsigned index, const char *device, cl_queue_properties throttle)
{
    const char *policy = rules_for_queue(index, device);
    if (!policy)
        policy = setting_value(SETTING_POLICY);
    if (policy)
        return policy;
    if (throttle & CL_QUEUE_THROTTLE_HIGH_KHR)
        return "latency";
    return throttle & CL_QUEUE_THROTTLE_LOW_KHR ? "power" : "balanced";
}

cl_command_queue queue_adopt(cl_command_queue handle, const cl_queue_properties *properties)
{
    static atomic_uint created;
    if (!handle || (find_property(properties, CL_QUEUE_PROPERTIES) & CL_QUEUE_ON_DEVICE))
        return handle;
    unsigned index = atomic_fetch_add(&created, 1);
    cl_device_id device = NULL;
    char name[256] = "";
    hywait__cl.clGetCommandQueueInfo(handle, CL_QUEUE_DEVICE, sizeof device, &device, NULL);
    hywait__cl.clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    const char *policy =
        choose_policy(index, name, find_property(properties, CL_QUEUE_THROTTLE_KHR));

    struct layer_queue *queue = malloc(sizeof *queue);
    hywait_queue *engine;
    if (!queue || hywait__attach_borrowed(handle, policy, &engine) != 0) {
        hywait__notice("queue %u is left to the driver: %s", index,
                       queue ? hywait_last_error() : "out of memory");
        free(queue);
        return handle;
    }
    *queue = (struct layer_queue){.engine = engine,
                                  .handle = handle,
                                  .handles = 1,
                                  .users = 1,
                                  .recent_block_ns = HYWAIT__MS};
    (void)GET(clGetCommandQueueInfo, handle, CL_QUEUE_CONTEXT, queue->context);
    lock_list();
    LIST_INSERT_HEAD(&queues, queue, link);
    unlock_list();
    account_open(engine, index, name, policy);
    engine->layer_data = queue;
    return handle;
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties flags, cl_int *error)
{
    return queue_adopt(hywait__cl.clCreateCommandQueue(context, device, flags, error), NULL);
}

static cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device,
                                                     const cl_queue_properties *properties,
                                                     cl_int *error)
{
    return queue_adopt(
        hywait__cl.clCreateCommandQueueWithProperties(context, device, properties, error),
        properties);
}

/* After its last release, the program may get at a queue that a wait keeps through an event. */
static unsigned count_handle(struct layer_queue *queue, int change)
{
    return queue ? change_unless_zero(&queue->handles, change) : 0;
}

static cl_int retain_queue(cl_command_queue handle)
{
    struct layer_queue *queue = queue_find(handle);
    cl_int result = hywait__cl.clRetainCommandQueue(handle);
    if (result == CL_SUCCESS)
        count_handle(queue, +1);
    return result;
}

static cl_int release_queue(cl_command_queue handle)
{
    struct layer_queue *queue = queue_find(handle);
    if (count_handle(queue, -1) == 1)
        return queue_drop(queue);
    return hywait__cl.clReleaseCommandQueue(handle);
}

static cl_int set_queue_property(cl_command_queue handle, cl_command_queue_properties flags,
                                 cl_bool enable, cl_command_queue_properties *old_flags)
{
    struct layer_queue *queue = queue_enter(handle);
    cl_int result = hywait__cl.clSetCommandQueueProperty(handle, flags, enable, old_flags);
    if (queue && result == CL_SUCCESS && (flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
        queue->reordered = true;
    return result;
}

void intercept_queues(cl_icd_dispatch *table)
{
    pthread_atfork(lock_list, unlock_list, unlock_list);
    policies_follow_kernels = rules_name_kernels();
    table->clCreateCommandQueue = create_queue;
    table->clCreateCommandQueueWithProperties = create_queue_with_properties;
    table->clRetainCommandQueue = retain_queue;
    table->clReleaseCommandQueue = release_queue;
    table->clSetCommandQueueProperty = set_queue_property;
}
