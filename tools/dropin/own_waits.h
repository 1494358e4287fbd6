/*
 * A program's own ways of waiting, which hywait leaves as they are but reports: a loop over a
 * status query, and a sleep in front of one or of a wait. On request, such a loop is turned into a
 * wait.
 */
#ifndef HYWAIT_TOOLS_DROPIN_OWN_WAITS_H
#define HYWAIT_TOOLS_DROPIN_OWN_WAITS_H

#include "tools/dropin/stream.h"

/* Accepts the longest that one query may wait: a time, or a word for on or off. */
int own_waits_set_limit(const char *value);

/* Without a report or a limit, an API need not intercept its queries. */
bool own_waits_are_watched(void);

void own_waits_follow_enqueue(const struct stream *stream, bool is_kernel, const void *event);

/* The event may be NULL, and is only compared. */
static inline void own_waits_see_enqueue(const struct stream *stream, bool is_kernel,
                                         const void *event)
{
    if (stream->has_own_waits_watched)
        own_waits_follow_enqueue(stream, is_kernel, event);
}

/* For stream_end_wait. */
void own_waits_see_wait(struct stream *stream, int64_t started_ns);

/*
 * After the driver has answered a query of an event or a stream. `find` turns that handle into a
 * target, and is seldom called. True if this waited, so that the query should be made again.
 */
bool own_waits_see_query(void *handle, bool pending, bool may_wait,
                         int (*find)(void *handle, struct hywait__target *target));

#endif
