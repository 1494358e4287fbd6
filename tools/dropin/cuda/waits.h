/*
 * Sleeping in front of a call that waits. Streams are polled as wholes, which adds nothing to them,
 * and the program's own call follows, so its result never rests on what the drop-in has seen. A
 * gate keeps other threads' work from getting in between.
 */
#ifndef HYWAIT_TOOLS_DROPIN_CUDA_WAITS_H
#define HYWAIT_TOOLS_DROPIN_CUDA_WAITS_H

#include "tools/dropin/cuda/commands.h"

/* The program's call, for the engine to make. */
struct own_call {
    const struct call *call;
    struct gate *gate; /* If not NULL, it is shut. */
    bool transfers;    /* The call does more than wait, */
    uint64_t bytes;    /* on this much data. */
};

struct hywait__call own_call_for_engine(struct own_call *own);

/* For a call that waits for what a synchronise of the stream would. */
CUresult wait_for_stream(struct cuda_stream *stream, struct own_call *own);

/* For one that waits for all of the current context's work. */
CUresult wait_for_context(struct own_call *own);

/* Whether a status query's result is one that a program's own loop may be about. */
static inline bool is_answer(CUresult result)
{
    return (result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY) && !captures_are_open();
}

#endif
