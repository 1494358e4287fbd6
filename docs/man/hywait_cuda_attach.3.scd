hywait_cuda_attach(3)

# NAME

hywait_cuda_attach, hywait_cuda_name_work, hywait_cuda_wait,
hywait_cuda_wait_all, hywait_cuda_wait_any, hywait_cuda_port_add,
hywait_cuda_port_add_stream, hywait_cuda_on_event - wait for CUDA work

# SYNOPSIS

```
#include <hywait/cuda.h>

int hywait_cuda_attach(CUstream stream, const char *policy,
        hywait_queue **attached);
int hywait_cuda_name_work(hywait_queue *queue, CUevent event,
        const char *name, uint64_t size);

int hywait_cuda_wait(CUevent event, int64_t deadline_ns,
        const struct hywait_options *options, int32_t *status);
int hywait_cuda_wait_all(size_t count, const CUevent *events,
        int64_t deadline_ns, const struct hywait_options *options,
        int32_t *statuses);
int hywait_cuda_wait_any(size_t count, const CUevent *events,
        int64_t deadline_ns, const struct hywait_options *options,
        size_t *index, int32_t *status);

int hywait_cuda_port_add(hywait_port *port, CUevent event,
        uint64_t user_data, hywait_ticket *ticket);
int hywait_cuda_port_add_stream(hywait_port *port, hywait_queue *queue,
        uint64_t user_data, hywait_ticket *ticket);

typedef void (*hywait_cuda_callback)(CUevent event, int32_t status,
        void *data);
int hywait_cuda_on_event(CUevent event, hywait_cuda_callback callback,
        void *data, hywait_destructor destroy, hywait_ticket *ticket);
```

Build with *pkg-config --cflags --libs hywait-cuda*, or link *hywait::cuda* in CMake.

# DESCRIPTION

Each of these does for CUDA what its namesake without *cuda\_* does for OpenCL. The
runtime's *cudaStream_t* and *cudaEvent_t* are taken as they are. *hywait_finish*(3),
*hywait_feed*(3), *hywait_detach*(3), the statistics and the other functions of a
port serve both APIs.

*hywait_cuda_attach*() gives a stream a policy. NULL and *CU_STREAM_LEGACY* mean the
legacy stream of the current context, and *CU_STREAM_PER_THREAD* this thread's,
which no other thread can finish.

*hywait_cuda_name_work*() names the work that was just enqueued, with the event that
was recorded after it, or NULL. An event does not say which stream it is of, so
this is also what puts it under the stream's policy, until 1,024 later ones have
been named there.

*hywait_cuda_port_add_stream*() adds an entry for all that is on the stream now.

A status is 0, minus the *CUresult*, or a positive value while the event is pending.
Unlike CUDA's own, a callback may call CUDA.

CUDA counts no references, so streams and events stay yours. Detach a stream, and
let its waits and entries end, before you destroy it or its context. Do not destroy
an event, or record it again, until its wait has returned or its entry has completed.

# RETURN VALUE

0, or a negative errno value, as for OpenCL. *hywait_last_cl_error*(3) then gives
minus the *CUresult*, if the driver caused it.

*-ELIBACC*
	There is no CUDA driver.

*-EINVAL*
	An argument is wrong, CUDA is not initialised, a default stream was named with no
	current context, or the stream is another thread's own.

*-EBUSY*
	The stream is being captured. The capture is left intact.

*-EIO*
	The driver refused a call, as it does after a kernel has failed.

# SEE ALSO

*hywait*(7), *hywait_attach*(3), *hywait_wait*(3), *hywait_port_create*(3),
*hywait_on_event*(3)
