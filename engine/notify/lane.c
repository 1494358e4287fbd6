/*
 * An in-order queue ends its commands in order, so one watch serves all its entries, provided that
 * they were added in that order. No API can tell us whether they were. So the entries behind the
 * first are audited, a bounded slice at a time, and none waits for ever behind a later command.
 */
#include "engine/notify/lane.h"

#include "engine/core/wait.h"
#include <errno.h>

#define AUDIT_SLICE 128 /* It costs about what one wake-up does. */
#define DEAR_AUDIT_PAUSE_NS (250 * HYWAIT__MS)
/* After so many completions in a row, the other lanes get their turn. */
#define TURN 64

/* A helper thread that waits for a stuck command stays, so a first entry gets only so many. */
#define MOST_HELPERS 64

/* It takes over the hold, also on error. */
static int start_watching(struct hywait__lane *lane, const struct hywait__target *held,
                          bool flushed)
{
    const struct hywait__terms terms = {
        .flushed = flushed,
        .relays = true,
        .waker = lane->bell->tracker->has_thread ? &lane->bell->waker : NULL};
    hywait__queue_retain(held->queue);
    int error = hywait__watch_begin(&lane->watch, held, &terms);
    if (error)
        hywait__target_drop(held);
    else
        lane->held = *held;
    return error;
}

int hywait__lane_open(struct hywait__lane *lane, const struct hywait__target *target)
{
    struct hywait__target held = hywait__target_hold(target);
    lane->stream = target->in_order ? target->stream : NULL;
    lane->audited_ns = hywait__now();
    lane->due_ns = lane->turn_ns = HYWAIT_FOREVER;
    TAILQ_INIT(&lane->entries);
    return start_watching(lane, &held, false);
}

void hywait__lane_stop_watching(struct hywait__lane *lane)
{
    hywait__watch_end(&lane->watch);
    hywait__target_drop(&lane->held);
    lane->watched = 0;
    lane->helpers = 0;
    lane->overtaken = false;
}

int64_t hywait__lane_append(struct hywait__lane *lane, struct hywait__entry *entry)
{
    bool first = TAILQ_EMPTY(&lane->entries);
    TAILQ_INSERT_TAIL(&lane->entries, entry, link);
    entry->lane = lane;
    lane->moved_ns = hywait__now();
    if (first)
        return 0;
    lane->crowded = true;
    int64_t audit_ns = lane->moved_ns + hywait__longest_gap_ns(entry->target.queue, 0);
    if (lane->due_ns <= audit_ns)
        return HYWAIT_FOREVER;
    lane->due_ns = audit_ns;
    return lane->due_ns;
}

void hywait__lane_finish(struct hywait__tracker *tracker, struct hywait__entry *entry,
                         int32_t status, struct hywait__entries *finished)
{
    struct hywait__lane *lane = entry->lane;
    if (lane->cursor == entry)
        lane->cursor = TAILQ_PREV(entry, hywait__entries, link);
    lane->moved_ns = hywait__now();
    hywait__ticket_revoke(&tracker->tickets, entry->ticket);
    TAILQ_REMOVE(&lane->entries, entry, link);
    entry->status = status;
    TAILQ_INSERT_TAIL(finished, entry, link);
}

bool hywait__deliver(struct hywait__tracker *tracker, struct hywait__entries *finished)
{
    for (struct hywait__entry *entry; (entry = TAILQ_FIRST(finished));) {
        TAILQ_REMOVE(finished, entry, link);
        hywait__loan_give_back(&entry->target);
        if (!entry->sink->deliver(entry)) {
            hywait__lock(&tracker->lock);
            TAILQ_INSERT_TAIL(&tracker->refused, entry, link);
            TAILQ_CONCAT(&tracker->refused, finished, link);
            hywait__unlock(&tracker->lock);
            return false;
        }
    }
    return true;
}

/* Delivers the ticket's entry, unless it has been cancelled meanwhile. */
static void complete(struct hywait__tracker *tracker, hywait_ticket ticket, int32_t status)
{
    struct hywait__entries finished = TAILQ_HEAD_INITIALIZER(finished);
    hywait__lock(&tracker->lock);
    struct hywait__entry *entry = hywait__ticket_holder(&tracker->tickets, ticket);
    if (entry)
        hywait__lane_finish(tracker, entry, status, &finished);
    hywait__unlock(&tracker->lock);
    hywait__deliver(tracker, &finished);
}

/* Unless the driver's wait confirms a success, the memory cannot be trusted. */
static int32_t confirmed(int32_t status, int32_t confirmation)
{
    return status == HYWAIT__COMPLETE ? confirmation : status;
}

/* Ends the watch if it is final, or if its entry is gone. */
static void retire(struct hywait__tracker *tracker, struct hywait__lane *lane)
{
    hywait_ticket ticket = lane->watched;
    bool ended = hywait__watch_is_final(&lane->watch);
    if (!ended) {
        hywait__lock(&tracker->lock);
        bool wanted = hywait__ticket_holder(&tracker->tickets, ticket) != NULL;
        hywait__unlock(&tracker->lock);
        if (wanted)
            return;
    }
    hywait__lane_stop_watching(lane);
    if (ended)
        complete(tracker, ticket,
                 confirmed(lane->watch.outcome.status, lane->watch.outcome.call_result));
}

/* Watches the first entry, if the driver lets it. False if there is none. */
static bool advance(struct hywait__tracker *tracker, struct hywait__lane *lane)
{
    hywait__lock(&tracker->lock);
    struct hywait__entry *first = TAILQ_FIRST(&lane->entries);
    hywait_ticket ticket = first ? first->ticket : 0;
    bool flushed = first && first->flushed;
    struct hywait__target held = first ? hywait__target_hold(&first->target) : lane->held;
    hywait__unlock(&tracker->lock);
    if (!ticket)
        return false;
    int error = start_watching(lane, &held, flushed);
    lane->watched = error ? 0 : ticket;
    /* A shortage may pass, and is tried again. A queue that cannot be flushed has failed. */
    if (error && error != -ENOMEM && hywait_last_cl_error())
        complete(tracker, ticket, hywait_last_cl_error());
    return true;
}

/* Where each poll takes a helper thread, an audit is of one entry, and rare. */
static bool polls_are_cheap(const struct hywait__lane *lane)
{
    return hywait__watch_polls_directly(&lane->watch);
}

static int32_t poll_behind(struct hywait__lane *lane, const struct hywait__target *target)
{
    if (polls_are_cheap(lane) || target->loan)
        return hywait__target_query(target, target->event);
    bool blocks = !hywait__watch_is_pollable(&lane->watch) && !target->driver->status_moves &&
                  lane->helpers < MOST_HELPERS;
    struct hywait__inquiry inquiry = {0};
    lane->helpers += blocks;
    int32_t status = hywait__helper_ask(&inquiry, target, blocks, 0);
    hywait__helper_withdraw(&inquiry);
    return status;
}

/*
 * The first entry's status may lag when a helper thread brings it, or its query fails. So there,
 * the first entry that seems to have overtaken it is left for the next audit.
 */
static bool is_overtaken(struct hywait__tracker *tracker, struct hywait__lane *lane,
                         hywait_ticket by)
{
    bool is_direct = polls_are_cheap(lane) && !lane->watch.state.inquiry.job;
    if (hywait__watch_poll(&lane->watch))
        return false;
    if (lane->overtaken || (is_direct && !lane->watch.state.status_unavailable))
        return true;
    lane->overtaken = true;
    hywait__lock(&tracker->lock);
    lane->cursor = hywait__ticket_holder(&tracker->tickets, by);
    hywait__unlock(&tracker->lock);
    return false;
}

/* Polls the next entry behind the first, going from the last. False if the audit should stop. */
static bool audit_one(struct hywait__tracker *tracker, struct hywait__lane *lane)
{
    hywait__lock(&tracker->lock);
    struct hywait__entry *entry =
        lane->cursor ? lane->cursor : TAILQ_LAST(&lane->entries, hywait__entries);
    lane->cursor = entry ? TAILQ_PREV(entry, hywait__entries, link) : NULL;
    if (!entry || !lane->cursor) {
        hywait__unlock(&tracker->lock);
        return false;
    }
    hywait_ticket ticket = entry->ticket;
    struct hywait__target held = hywait__target_hold(&entry->target);
    hywait__unlock(&tracker->lock);

    int32_t status = poll_behind(lane, &held);
    /* If the first has ended too, nothing is out of order, and the entries must leave in turn. */
    bool in_turn = hywait__is_final(status) && !is_overtaken(tracker, lane, ticket);
    if (hywait__is_final(status) && !in_turn)
        complete(tracker, ticket, confirmed(status, hywait__target_block(&held, held.event)));
    hywait__target_drop(&held);
    return !in_turn && polls_are_cheap(lane);
}

/* The policy's bound on lateness holds for an entry that is out of order too. */
static int64_t audit_pause_ns(const struct hywait__lane *lane, int64_t still_ns)
{
    return polls_are_cheap(lane) ? hywait__longest_gap_ns(lane->held.queue, still_ns)
                                 : DEAR_AUDIT_PAUSE_NS;
}

/* It is made early, so as to fall on a wake-up that happens anyway. */
static void audit(struct hywait__tracker *tracker, struct hywait__lane *lane)
{
    int64_t now_ns = hywait__now();
    if (now_ns - lane->audited_ns < audit_pause_ns(lane, 0) / 2)
        return;
    lane->audited_ns = now_ns;
    for (int polls = 0; polls < AUDIT_SLICE && audit_one(tracker, lane);)
        polls++;
}

static int64_t next_audit_ns(const struct hywait__lane *lane)
{
    if (!lane->crowded)
        return HYWAIT_FOREVER;
    int64_t still_ns = lane->cursor ? 0 : lane->audited_ns - lane->moved_ns;
    return hywait__max(lane->moved_ns, lane->audited_ns) + audit_pause_ns(lane, still_ns);
}

void hywait__lane_serve(struct hywait__tracker *tracker, struct hywait__lane *lane)
{
    for (int turn = 0; turn < TURN; turn++) {
        if (lane->watched)
            retire(tracker, lane);
        if (lane->watched || !advance(tracker, lane))
            break;
    }
    if (lane->watched)
        audit(tracker, lane);
    hywait__lock(&tracker->lock);
    lane->due_ns = lane->watched ? next_audit_ns(lane) : hywait__now() + HYWAIT__RETRY_NS;
    hywait__unlock(&tracker->lock);
}
