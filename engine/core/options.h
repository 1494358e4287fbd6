/* Reading the options of a public wait. */
#ifndef HYWAIT_ENGINE_CORE_OPTIONS_H
#define HYWAIT_ENGINE_CORE_OPTIONS_H

#include "engine/core/watch.h"

/* It points into itself, so it must not move. */
struct hywait__request {
    struct hywait__terms terms;
    int64_t deadline_ns;
    hywait_cancel *cancel;
    struct hywait__spec override;
};

/* On error the request is still usable, without the override. */
int hywait__read_options(struct hywait__request *request, int64_t deadline_ns,
                         const struct hywait_options *options, const void *call_site);

/* Only a wait that nothing can end early may be left to the driver. */
static inline bool hywait__is_plain(const struct hywait__request *request)
{
    return request->deadline_ns == HYWAIT_FOREVER && !request->cancel;
}

#endif
