/* Holding a producer back on a marker, for hywait_feed and for the drop-in. */
#ifndef HYWAIT_ENGINE_NOTIFY_FEED_H
#define HYWAIT_ENGINE_NOTIFY_FEED_H

#include "engine/core/request.h"

struct hywait__hold {
    void *marker;       /* From hywait__driver_mark, which flushes. */
    int64_t poll_ns;    /* When it should have ended. */
    int64_t backlog_ns; /* The work behind it, within which a late wake-up costs nothing. */
    bool relaxes;       /* Nobody asked for this wait, so no policy needs it to be prompt. */
};

/* Returns as hywait_wait does, and gives the outcome unless the wait could not begin. */
int hywait__hold(hywait_queue *queue, const struct hywait__hold *hold,
                 const struct hywait__request *request, struct hywait__outcome *outcome);

#endif
