/*
 * A source of completions: a GPU API, or anything else that can say whether work has ended. The
 * core knows events and streams only as handles to pass back to it.
 */
#ifndef HYWAIT_ENGINE_CORE_SOURCE_H
#define HYWAIT_ENGINE_CORE_SOURCE_H

#include "engine/os/sleeper.h"

/* A status is one of these, or the source's own negative code. Any positive one is pending. */
enum {
    HYWAIT__COMPLETE,
    HYWAIT__RUNNING,
    HYWAIT__QUEUED = 3,
    HYWAIT__UNKNOWN /* The query failed for want of memory, and may work later. */
};

static inline bool hywait__is_final(int32_t status)
{
    return status <= HYWAIT__COMPLETE;
}

/* Each operation but the query returns 0 or a negative code. */
struct hywait__source {
    int32_t (*query)(void *event);
    /* The driver's own wait. It follows every query that finds the end, to publish the memory. */
    int32_t (*block)(void *event);
    /* Describes a negative code as this thread's error, and gives the negative errno for it. */
    int (*fail)(int32_t code, const char *doing);

    /* The rest may be NULL. */
    void (*retain)(void *event);
    void (*release)(void *event);
    int32_t (*notify)(void *event, struct hywait__waker *waker);
    int32_t (*flush)(void *stream);

    /* A source that lets streams be attached has these too. */
    int32_t (*mark)(void *stream, void **event); /* An event for all that is enqueued so far. */
    /* Blocks as the API's finish does: for the whole stream, or only up to a marker, if given. */
    int32_t (*finish)(void *stream, void *marker);
    int32_t (*retain_stream)(void *stream);
    void (*release_stream)(void *stream);
    bool finish_fails_with_work; /* As CUDA's does, and OpenCL's does not. */
};

#endif
