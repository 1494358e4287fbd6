/* What a wait is for. A back end makes one from each handle that the program gives it. */
#ifndef HYWAIT_ENGINE_CORE_TARGET_H
#define HYWAIT_ENGINE_CORE_TARGET_H

#include "engine/core/queue.h"

struct hywait__target {
    hywait_queue *queue; /* Whose policy applies, and who learns. The target holds a reference. */
    struct hywait__driver *driver;
    void *stream;  /* NULL if there is none to flush. */
    void *event;   /* NULL for all that is on the stream. */
    uint32_t kind; /* Tells apart work that nobody has named. */
    bool in_order;
    bool set_by_host; /* As an OpenCL user event is: nothing predicts it. */
    bool holds_stream;
    struct hywait__loan *loan; /* Or NULL. A held copy keeps it alive. */
};

/* An event on an attached queue, or all of its work. It takes a new reference to the queue. */
struct hywait__target hywait__target_on(hywait_queue *queue, void *event);

/* A copy that may outlive the program's call: it keeps the event and its stream alive. */
struct hywait__target hywait__target_hold(const struct hywait__target *target);
void hywait__target_drop(const struct hywait__target *held);

/*
 * A loan is for an event that cannot be retained, and that the program may destroy as soon as it
 * has it back, while a copy of the target is still being polled. The opener closes it.
 */
int hywait__loan_open(struct hywait__target *target);
void hywait__loan_close(const struct hywait__target *target);
void hywait__loan_give_back(const struct hywait__target *target);

/* The source's operations on the target's event or its marker. One that was given back is pending.
 */
int32_t hywait__target_query(const struct hywait__target *target, void *event);
int32_t hywait__target_block(const struct hywait__target *target, void *event);

/* The program's list of events. */
struct hywait__events {
    size_t count;
    const void *handles;
    int (*find)(const void *handles, size_t index, struct hywait__target *target);
};

#endif
