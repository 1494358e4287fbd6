/*
 * CUDA: attaching streams, waiting for events, and giving them to ports and callbacks.
 *
 * It needs none of CUDA's headers. A cudaStream_t is a CUstream, and a cudaEvent_t a CUevent, so
 * the runtime's handles and the driver's are taken alike.
 *
 * CUDA counts no references, so streams and events stay yours. Detach a stream, and let its waits
 * and entries end, before you destroy it or its context. Do not destroy an event, or record it
 * again, until its wait has returned or its entry has completed.
 */
#ifndef HYWAIT_CUDA_H
#define HYWAIT_CUDA_H

#include <hywait/callback.h>
#include <hywait/feed.h>
#include <hywait/stats.h>

struct CUstream_st;
struct CUevent_st;

/*
 * Gives a stream a policy, as hywait_attach does. NULL and CU_STREAM_LEGACY mean the legacy stream
 * of the current context, and CU_STREAM_PER_THREAD this thread's, which no other thread can finish.
 */
HYWAIT_API int hywait_cuda_attach(struct CUstream_st *stream, const char *policy,
                                  hywait_queue **attached);

/*
 * Names the work that was just enqueued, with the event that was recorded after it, or NULL. Work
 * of one name and size is expected to take alike times. An event cannot name its stream, so this is
 * also what puts it under the stream's policy, until 1024 later ones have been named there.
 */
HYWAIT_API int hywait_cuda_name_work(hywait_queue *queue, struct CUevent_st *event,
                                     const char *name, uint64_t size);

/*
 * The waits return 0 when the work is final, whether it succeeded or not; else -ETIMEDOUT,
 * -ECANCELED or another error. A status, which may be NULL, receives the event's own outcome: 0,
 * minus its CUresult, or a positive value while it is pending.
 */
HYWAIT_API int hywait_cuda_wait(struct CUevent_st *event, int64_t deadline_ns,
                                const struct hywait_options *options, int32_t *status);

/* Waits until every event is final. They may be of any streams and contexts. */
HYWAIT_API int hywait_cuda_wait_all(size_t count, struct CUevent_st *const *events,
                                    int64_t deadline_ns, const struct hywait_options *options,
                                    int32_t *statuses);

/* Waits until one event is final, and gives its index. Of several, it takes the first to end. */
HYWAIT_API int hywait_cuda_wait_any(size_t count, struct CUevent_st *const *events,
                                    int64_t deadline_ns, const struct hywait_options *options,
                                    size_t *index, int32_t *status);

/* Adds an entry, which completes exactly once. The ticket may be NULL. -ENOSPC at a limit. */
HYWAIT_API int hywait_cuda_port_add(hywait_port *port, struct CUevent_st *event, uint64_t user_data,
                                    hywait_ticket *ticket);

/* The same for all that is on the stream now, with an event of hywait's own. */
HYWAIT_API int hywait_cuda_port_add_stream(hywait_port *port, hywait_queue *queue,
                                           uint64_t user_data, hywait_ticket *ticket);

/* The status is 0, minus the CUresult, or HYWAIT_CANCELLED. Unlike CUDA's own, it may call CUDA. */
typedef void (*hywait_cuda_callback)(struct CUevent_st *event, int32_t status, void *data);

/*
 * The callback runs exactly once, and after it the destructor. On error neither runs. The
 * destructor and the ticket may be NULL.
 */
HYWAIT_API int hywait_cuda_on_event(struct CUevent_st *event, hywait_cuda_callback callback,
                                    void *data, hywait_destructor destroy, hywait_ticket *ticket);

#endif
