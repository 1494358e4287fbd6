/*
 * The commands on a queue that are not known to have ended. A wait for one of them is a wait for
 * the chain up to it, and is learned as such. Running totals describe any chain in constant time,
 * so only commands with an event need an entry.
 *
 * Events are compared and never used or retained. A recycled handle can mislead a forecast,
 * no more.
 */
#ifndef HYWAIT_ENGINE_MODEL_TIMELINE_H
#define HYWAIT_ENGINE_MODEL_TIMELINE_H

#include "engine/model/estimator.h"

#define HYWAIT__TIMELINE_EVENTS 1024

/* All commands up to one, since the queue was attached. */
struct hywait__totals {
    uint64_t commands;
    uint64_t variants;
    double measures[HYWAIT__MEASURES];
};

struct hywait__command {
    void *event;
    struct hywait__totals totals;
    struct hywait__work work;
    const char *chain_name; /* The last kernel in the chain, or else the command's own name. */
    int64_t enqueued_ns;
    int64_t first_wait_ns;
    const void *registered; /* Whom a driver's callback will wake. */
    uint8_t position;       /* A hash of its name and its place since the last wait. */
};

/* All zero is empty. */
struct hywait__timeline {
    struct hywait__command last;
    struct hywait__totals ended;
    int64_t busy_since_ns; /* When the first unended command could start. */
    uint64_t since_wait;   /* Events since the last wait. */
    uint64_t flushed;      /* How many commands are known to have been. */
    /* The set of positions that were waited for with work behind, which was not itself awaited. */
    uint64_t awaited_early[4];
    uint64_t last_awaited; /* A command's number, */
    uint8_t last_position; /* and its position. */
    bool flushed_early;    /* Since the last wait. */
    uint64_t recorded;
    struct hywait__command events[HYWAIT__TIMELINE_EVENTS];
};

/* What a wait for one command is up against. */
struct hywait__chain {
    struct hywait__job job;
    struct hywait__totals totals;
    const char *name;
    int64_t started_ns;
};

static inline bool hywait__timeline_is_idle(const struct hywait__timeline *timeline)
{
    return timeline->last.totals.commands == timeline->ended.commands;
}

/* Returns the command as it is kept. */
struct hywait__command *hywait__timeline_add(struct hywait__timeline *timeline,
                                             const struct hywait__work *work, void *event,
                                             int64_t now_ns);

struct hywait__command *hywait__timeline_find(struct hywait__timeline *timeline, void *event,
                                              bool in_order);

/* True, once between waits, for a command whose like was waited for with others behind it. */
bool hywait__timeline_flushes_early(struct hywait__timeline *timeline,
                                    const struct hywait__command *command);

/* True, once between waits, if the last command has an event that may be waited for. */
bool hywait__timeline_ends_batch(struct hywait__timeline *timeline);

static inline void hywait__timeline_flush(struct hywait__timeline *timeline)
{
    timeline->flushed = timeline->last.totals.commands;
}

static inline bool hywait__timeline_is_flushed(const struct hywait__timeline *timeline)
{
    return timeline->flushed == timeline->last.totals.commands;
}

/* Begins a wait for the command. If it is `alone`, as out of order, no other is ahead of it. */
struct hywait__chain hywait__timeline_await(struct hywait__timeline *timeline,
                                            const struct hywait__command *command, bool alone);

/* The work behind a chain, as a job. */
struct hywait__job hywait__timeline_behind(const struct hywait__timeline *timeline,
                                           const struct hywait__chain *chain);

void hywait__timeline_end(struct hywait__timeline *timeline, const struct hywait__totals *through,
                          int64_t ended_ns);

struct hywait__job hywait__job_of(const struct hywait__work *work);

#endif
