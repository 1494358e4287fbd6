/* The library's CUDA functions. Each turns handles into the core's terms, and no more. */
#include <hywait/cuda.h>

#include "engine/core/wait.h"
#include "engine/cuda/source.h"
#include "engine/notify/callback.h"
#include "engine/notify/port.h"
#include "engine/os/error.h"
#include "engine/os/map.h"

#include <pthread.h>
#include <stdlib.h>

#define CALL_SITE __builtin_return_address(0)

/* What is kept for an attached stream. Nothing says when an event is destroyed, so the old go. */
struct attachment {
    struct hywait__extension extension;
    const void *key;
    void *stream;
    bool is_blocking; /* An event on it orders the legacy stream with the blocking ones. */
    uint64_t named;
    CUevent events[HYWAIT__TIMELINE_EVENTS];
};

/* The last two give the core's handle, which may be stale, and is only ever looked up. */
static struct hywait__map contexts, stream_of_key, stream_of_event;
static struct hywait__lock lock; /* For changes to them, and to the attachments. */

static void reset_in_child(void)
{
    lock = contexts.lock = stream_of_key.lock = stream_of_event.lock = (struct hywait__lock){0};
}

static void set_up(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

static void remove_if(struct hywait__map *map, const void *key, const void *value)
{
    if (key && hywait__map_get(map, key) == value)
        hywait__map_remove(map, key);
}

static void free_attachment(struct hywait__extension *extension)
{
    struct attachment *attachment = HYWAIT__CONTAINER(extension, struct attachment, extension);
    hywait__lock(&lock);
    remove_if(&stream_of_key, attachment->key, attachment->stream);
    for (size_t i = 0; i < HYWAIT__TIMELINE_EVENTS; i++)
        remove_if(&stream_of_event, attachment->events[i], attachment->stream);
    hywait__unlock(&lock);
    free(attachment);
}

static struct hywait__cu_context *find_context(CUcontext handle)
{
    struct hywait__cu_context *context = hywait__map_get(&contexts, handle);
    if (!context && (context = calloc(1, sizeof *context))) {
        hywait__cu_context_init(context, handle);
        if (!hywait__map_put(&contexts, handle, context)) {
            free(context);
            return NULL;
        }
    }
    if (context && hywait__cu.cuCtxPushCurrent_v2(handle) == CUDA_SUCCESS) {
        hywait__cu_context_read_flags(context);
        hywait__cu.cuCtxPopCurrent_v2(&handle);
    }
    return context;
}

static const char *name_device(CUcontext context, char name[HYWAIT__NAME_BYTES])
{
    CUdevice device;
    if (hywait__cu.cuCtxPushCurrent_v2(context) != CUDA_SUCCESS)
        return NULL;
    bool is_named =
        hywait__cu.cuCtxGetDevice(&device) == CUDA_SUCCESS &&
        hywait__cu.cuDeviceGetName(name, HYWAIT__NAME_BYTES - 1, device) == CUDA_SUCCESS;
    hywait__cu.cuCtxPopCurrent_v2(&context);
    return is_named ? name : NULL;
}

static int attach(CUstream handle, CUcontext owner, const char *policy, hywait_queue **attached)
{
    const void *key = hywait__cu_key(handle, owner),
               *earlier = hywait__map_get(&stream_of_key, key);
    if (earlier && hywait__queue_peek(earlier))
        return hywait__fail(EEXIST, "the stream is attached already");
    struct hywait__cu_context *context = find_context(owner);
    struct attachment *attachment = context ? calloc(1, sizeof *attachment) : NULL;
    struct hywait__stream stream;
    if (!attachment || !hywait__cu_describe_stream(handle, context, &stream)) {
        free(attachment);
        return hywait__fail(ENOMEM, "no memory to attach a stream");
    }
    char device[HYWAIT__NAME_BYTES] = "";
    stream.device = name_device(owner, device);
    int error = hywait__map_put(&stream_of_key, key, stream.handle)
                    ? hywait__attach(&stream, policy, attached)
                    : hywait__fail(ENOMEM, "no memory to attach a stream");
    if (error) {
        remove_if(&stream_of_key, key, stream.handle);
        hywait__cuda.release_stream(stream.handle);
        free(attachment);
        return error;
    }
    attachment->extension.destroy = free_attachment;
    attachment->key = key;
    unsigned flags = 0;
    hywait__cu.cuStreamGetFlags(handle, &flags);
    attachment->is_blocking = !(flags & CU_STREAM_NON_BLOCKING);
    attachment->stream = stream.handle;
    hywait__queue_extend(*attached, &attachment->extension);
    return 0;
}

int hywait_cuda_attach(CUstream stream, const char *policy, hywait_queue **attached)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!attached)
        return hywait__fail(EINVAL, "the place for the stream's handle is NULL");
    *attached = NULL;
    int error = hywait__cu_load(NULL);
    if (error)
        return error;
    CUstream handle = stream ? stream : CU_STREAM_LEGACY;
    CUcontext context;
    CUresult result = hywait__cu.cuStreamGetCtx(handle, &context);
    if (result)
        return hywait__cuda.fail(-(int32_t)result, "finding the stream's context");
    pthread_once(&once, set_up);
    hywait__lock(&lock);
    error = attach(handle, context, policy, attached);
    hywait__unlock(&lock);
    return error;
}

/* NULL for the queue of unattached events. */
static struct attachment *attachment_of(hywait_queue *queue)
{
    struct hywait__extension *extension = hywait__queue_extension(queue, free_attachment);
    return extension ? HYWAIT__CONTAINER(extension, struct attachment, extension) : NULL;
}

/* Without memory the event is merely waited for as if it had no stream. */
static void remember_stream(hywait_queue *queue, CUevent event)
{
    if (hywait__map_get(&stream_of_event, event) == queue->stream)
        return;
    struct attachment *attachment = attachment_of(queue);
    hywait__lock(&lock);
    CUevent *oldest = &attachment->events[attachment->named++ % HYWAIT__TIMELINE_EVENTS];
    remove_if(&stream_of_event, *oldest, queue->stream);
    *oldest = event;
    hywait__map_put(&stream_of_event, event, queue->stream);
    hywait__unlock(&lock);
}

int hywait_cuda_name_work(hywait_queue *queue, CUevent event, const char *name, uint64_t size)
{
    if (!name)
        return hywait__fail(EINVAL, "the name is NULL");
    int error = hywait__queue_acquire_of(queue, &hywait__cuda);
    if (error)
        return error;
    struct hywait__work work = hywait__named_work(name, size);
    if (event)
        remember_stream(queue, event);
    hywait__queue_note(queue, &work, event);
    hywait__queue_release(queue);
    return 0;
}

static int find_target(CUevent event, struct hywait__target *target)
{
    if (!event || (uintptr_t)event % sizeof(void *))
        return hywait__fail(EINVAL, "an event is NULL or invalid");
    int error = hywait__cu_load(NULL);
    if (error)
        return error;
    const void *stream = hywait__map_get(&stream_of_event, event);
    hywait_queue *queue = stream ? hywait__queue_find(stream) : NULL;
    if (!queue)
        return hywait__cu_unattached_target(event, target);
    *target = hywait__target_on(queue, event);
    hywait__queue_release(queue);
    return 0;
}

/* With no stream, a wait records no event there as a warm-up. */
static int find_wait_target(CUevent event, struct hywait__target *target)
{
    int error = find_target(event, target);
    const struct attachment *attachment = error ? NULL : attachment_of(target->queue);
    if (attachment && attachment->is_blocking)
        target->stream = NULL;
    return error;
}

static int find_in_list(const void *events, size_t index, struct hywait__target *target)
{
    return find_wait_target(((const CUevent *)events)[index], target);
}

int hywait_cuda_wait(CUevent event, int64_t deadline_ns, const struct hywait_options *options,
                     int32_t *status)
{
    struct hywait__request request;
    struct hywait__target target;
    int error = hywait__read_options(&request, deadline_ns, options, CALL_SITE);
    if (!error)
        error = find_wait_target(event, &target);
    return error ? error : hywait__wait(&target, &request, status);
}

int hywait_cuda_wait_all(size_t count, const CUevent *events, int64_t deadline_ns,
                         const struct hywait_options *options, int32_t *statuses)
{
    struct hywait__request request;
    const struct hywait__events list = {count, events, find_in_list};
    int error = hywait__read_options(&request, deadline_ns, options, CALL_SITE);
    return error ? error : hywait__wait_all(&list, &request, statuses);
}

int hywait_cuda_wait_any(size_t count, const CUevent *events, int64_t deadline_ns,
                         const struct hywait_options *options, size_t *index, int32_t *status)
{
    struct hywait__request request;
    const struct hywait__events list = {count, events, find_in_list};
    int error = hywait__read_options(&request, deadline_ns, options, CALL_SITE);
    return error ? error : hywait__wait_any(&list, &request, index, status);
}

static void end_entry_target(const struct hywait__target *target)
{
    hywait__loan_close(target);
    hywait__queue_release(target->queue);
}

/* A cancelled entry completes at once, and the program may then destroy the event. */
static int find_entry_target(CUevent event, struct hywait__target *target)
{
    int error = find_target(event, target);
    if (!error && (error = hywait__loan_open(target)) != 0)
        end_entry_target(target);
    return error;
}

int hywait_cuda_port_add(hywait_port *port, CUevent event, uint64_t user_data,
                         hywait_ticket *ticket)
{
    struct hywait__target target;
    int error = hywait__port_check(port);
    if (!error)
        error = find_entry_target(event, &target);
    if (error)
        return error;
    error = hywait__port_add(port, &target, user_data, ticket);
    end_entry_target(&target);
    return error;
}

static int add_marker(hywait_port *port, hywait_queue *queue, uint64_t user_data,
                      hywait_ticket *ticket)
{
    void *marker;
    int32_t code = hywait__cuda.mark(queue->stream, &marker);
    if (code)
        return hywait__cuda.fail(code, "recording an event");
    struct hywait__work work = hywait__sized_work(hywait__intern("(marker)"), 0);
    hywait__queue_note(queue, &work, marker);
    struct hywait__target target = hywait__target_on(queue, marker);
    int error = hywait__port_add(port, &target, user_data, ticket);
    hywait__cuda.release(marker);
    hywait__queue_release(target.queue);
    return error;
}

int hywait_cuda_port_add_stream(hywait_port *port, hywait_queue *queue, uint64_t user_data,
                                hywait_ticket *ticket)
{
    int error = hywait__port_check(port);
    if (!error)
        error = hywait__queue_acquire_of(queue, &hywait__cuda);
    if (error)
        return error;
    error = add_marker(port, queue, user_data, ticket);
    hywait__queue_release(queue);
    return error;
}

static void call_back(const struct hywait__callback *callback, void *event, int32_t status)
{
    ((hywait_cuda_callback)callback->function)(event, status, callback->data);
}

int hywait_cuda_on_event(CUevent event, hywait_cuda_callback callback, void *data,
                         hywait_destructor destroy, hywait_ticket *ticket)
{
    struct hywait__target target;
    int error =
        callback ? find_entry_target(event, &target) : hywait__fail(EINVAL, "the callback is NULL");
    if (error)
        return error;
    error = hywait__on_event(
        &target, &(struct hywait__callback){call_back, (void (*)(void))callback, data, destroy},
        ticket);
    end_entry_target(&target);
    return error;
}
