/* What `hywait status` shows of a page, and its three formats. */
#ifndef HYWAIT_TOOLS_SERVICE_VIEW_H
#define HYWAIT_TOOLS_SERVICE_VIEW_H

#include "tools/service/pages.h"

struct view {
    const struct found *found;
    int64_t index; /* -1 for the row of all other queues. */
    const char *device, *policy;
    char pending_policy[sizeof((struct hywait__order *)0)->policy]; /* Or empty. */
    int64_t totals[HYWAIT__COUNTS], worst_late_ns;
    double rates[HYWAIT__COUNTS]; /* In a second, of late. */
    enum hywait__left_alone left_alone;
};

struct views {
    size_t count;
    struct view *of; /* A process's are together. The caller frees them. */
};

struct views views_of(const struct found *list, int64_t now_ns);

/* A word for programs and a clause for people; both NULL if the driver is not left alone. */
struct reason {
    const char *key, *text;
};
struct reason view_left_alone(const struct view *view);
struct reason view_overridden(const struct view *view);

void print_table(struct views views);
void print_json(struct views views);
void print_prometheus(struct views views);

#endif
