/*
 * A program that launches more slowly than the device works has nothing to gain from its waits, and
 * loses every moment that goes on forecasting them. That is a lot, as a framework's own code leaves
 * ours cold. So such a stream's commands are only counted, and a wait reaches the engine only if a
 * brief poll does not end it.
 */
#ifndef HYWAIT_TOOLS_DROPIN_CUDA_HOST_BOUND_H
#define HYWAIT_TOOLS_DROPIN_CUDA_HOST_BOUND_H

#include "tools/dropin/cuda/streams.h"

/* These go around each wait that the engine makes. The first gives what the second takes. */
int64_t host_bound_begin_wait(struct cuda_stream *stream);
void host_bound_end_wait(struct cuda_stream *stream, int64_t began_ns);

bool host_bound_wants_poll(const struct cuda_stream *stream);

/*
 * The brief poll. True if the work has ended, so that the program's call needs no wait in front of
 * it. The caller has shut the gate, as another thread's enqueue must not get in ahead of that call.
 */
bool host_bound_work_ends(struct cuda_stream *stream, struct gate *gate);

#endif
