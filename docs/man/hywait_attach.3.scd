hywait_attach(3)

# NAME

hywait_attach, hywait_detach, hywait_set_policy, hywait_check_policy,
hywait_enqueue_kernel, hywait_name_work - give an OpenCL queue a policy, and
describe its work

# SYNOPSIS

```
#include <hywait/hywait.h>

int hywait_attach(cl_command_queue queue, const char *policy,
                  hywait_queue **attached);
void hywait_detach(hywait_queue *queue);
int hywait_set_policy(hywait_queue *queue, const char *policy);
int hywait_check_policy(const char *policy);

int hywait_enqueue_kernel(hywait_queue *queue, cl_kernel kernel,
        cl_uint dimensions, const size_t *offset,
        const size_t *global_size, const size_t *local_size,
        cl_uint wait_count, const cl_event *wait_list, cl_event *event);
int hywait_name_work(hywait_queue *queue, cl_event event,
                     const char *name, uint64_t size);
```

# DESCRIPTION

*hywait_attach*() retains _queue_ and gives it a policy, written as in
*hywait-policy*(7). NULL means *HYWAIT_POLICY* from the environment, or else a
rule from the files in *hywait*(1), or else *balanced*. Up to 4,096 queues can be attached at one time.

*hywait_detach*() ends the caller's use of the handle. Waits in progress run to
their end.

*hywait_set_policy*() changes the policy, also for waits in progress; on error
the old one stays. *hywait_check_policy*() only checks one.

The engine learns how long waits take with no help, and better when it knows
what was enqueued. *hywait_enqueue_kernel*() is *clEnqueueNDRangeKernel*() with
that report. Asking for the _event_ marks the kernel as one that will be waited
for, so the queue may be flushed after it. After an error nothing was enqueued,
except after *-EINPROGRESS*.

*hywait_name_work*() names any other command that was just enqueued; _event_ may
be NULL. Work of one name and size is expected to take alike times. _size_ is in
any unit that the time grows with, or 0.

# RETURN VALUE

0, or a negative errno value whose cause *hywait_last_error*(3) describes.

*-EEXIST*
	The queue is attached already.

*-EINPROGRESS*
	The kernel was enqueued, but not the callback of *hywait_on_queue*(3).

*-ELIBACC*
	There is no OpenCL loader.

*-EINVAL*
	A bad argument or policy.

*-E2BIG*, *-ENOSPC*
	The policy is over 1,023 bytes long, or too many queues are attached.

*-ENOMEM*, *-EIO*
	Memory ran out, or the driver failed.

# SEE ALSO

*hywait*(7), *hywait_wait*(3), *hywait-policy*(7)
