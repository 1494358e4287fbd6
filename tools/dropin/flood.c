/*
 * Why this cannot hang or cost much. A hold waits only for a marker that is several laps old, and
 * for no longer than a few laps have been seen to take. It takes only the last laps of the
 * program's lead over the device. If one times out, or the device then runs dry while the program
 * is busy elsewhere, holding stops for long enough to make that loss negligible.
 */
#include "tools/dropin/flood.h"

#include <errno.h>

#include "tools/dropin/accounts.h"
#include "tools/dropin/report_buffer.h"
#include "tools/dropin/stream.h"

#define TIME_EVERY 8 /* Laps. */
/* NVIDIA's launches take 3 to 9 us, when there is room. */
#define DEAREST_LAP_NS (FLOOD_LAP * (16 * HYWAIT__US))
#define STALL_NS (500 * HYWAIT__US) /* A lap that spins for less is not worth a sleep. */
#define VOTES 4
#define HEADROOM_LAPS 2 /* One for the next lap, and one as the oldest is partly done. */
#define LEAST_LIMIT 3
#define MOST_QUIET_LAPS FLOOD_MARKERS
#define PATIENCE_LAPS 4
#define LEAST_PATIENCE_NS (2 * HYWAIT__MS)
#define MOST_PATIENCE_NS (10 * HYWAIT__SECOND)
#define LEAST_PAUSE_NS (100 * HYWAIT__MS)
#define LOSS_DIVISOR 200 /* Holds may lose this part of the time. */

void flood_time_launch(struct flood *flood)
{
    int64_t entered_ns = LOAD(flood->entered_ns);
    STORE(flood->entered_ns, 0);
    if (entered_ns)
        STORE(flood->inside_ns, LOAD(flood->inside_ns) + hywait__now() - entered_ns);
}

static void release_oldest(struct stream *stream)
{
    struct flood_attempt *attempt = &stream->flood.attempt;
    void *marker = stream->flood.markers[attempt->oldest];
    attempt->oldest = (attempt->oldest + 1) % FLOOD_MARKERS;
    attempt->marker_count--;
    stream->queue->driver->source->release(marker);
}

void flood_release_markers(struct stream *stream)
{
    while (stream->flood.attempt.marker_count)
        release_oldest(stream);
}

static void give_up(struct stream *stream, int64_t lost_ns)
{
    struct flood *flood = &stream->flood;
    flood_release_markers(stream);
    flood->paused_until_ns = hywait__max(flood->attempt.began_ns + LOSS_DIVISOR * lost_ns,
                                         hywait__now() + LEAST_PAUSE_NS);
    flood->attempt = (struct flood_attempt){0};
}

/* False if one has failed. The program's own wait will say so. */
static bool release_ended_markers(struct stream *stream)
{
    struct flood *flood = &stream->flood;
    while (flood->attempt.marker_count) {
        int32_t status =
            hywait__driver_query(stream->queue->driver, flood->markers[flood->attempt.oldest]);
        if (status != HYWAIT__COMPLETE)
            return !hywait__is_final(status);
        release_oldest(stream);
    }
    return true;
}

/* It stays off the timeline, so that the program's own waits are forecast as before. */
static bool place_marker(struct stream *stream)
{
    struct flood_attempt *attempt = &stream->flood.attempt;
    void **marker =
        &stream->flood.markers[(attempt->oldest + attempt->marker_count) % FLOOD_MARKERS];
    bool placed =
        attempt->marker_count < FLOOD_MARKERS &&
        hywait__driver_mark(stream->queue->driver, stream->queue->stream, marker, NULL) == 0;
    attempt->marker_count += placed;
    return placed;
}

static void learn_lap(struct flood_attempt *attempt, int64_t lap_ns)
{
    int64_t mean_ns = attempt->mean_lap_ns ? attempt->mean_lap_ns : lap_ns;
    attempt->mean_lap_ns = mean_ns + (lap_ns - mean_ns) / 8;
    attempt->longest_lap_ns =
        hywait__max(lap_ns, attempt->longest_lap_ns - attempt->longest_lap_ns / FLOOD_MARKERS);
    attempt->quiet_laps = 0;
}

/* A queue is full if its depth stays put while launches are slow. */
static void probe(struct flood_attempt *attempt, bool stalled)
{
    unsigned count = attempt->marker_count;
    /* One slow command at the same place in each burst is no such sign. */
    if (count <= attempt->depth / 2)
        attempt->votes = 0;
    if (!stalled)
        return;
    bool agrees = count + 1 >= attempt->depth && count <= attempt->depth + 1;
    attempt->votes = agrees ? attempt->votes + 1 : 0;
    if (!agrees)
        attempt->depth = count;
    if (attempt->votes < VOTES)
        return;
    attempt->phase = FLOOD_HOLDING;
    attempt->votes = 0;
    attempt->depth = count;
    attempt->limit = count > HEADROOM_LAPS ? count - HEADROOM_LAPS : 0;
}

/* Some commands take more room than others, and some are not seen at all. */
static void adjust_limit(struct flood_attempt *attempt, bool stalled)
{
    attempt->votes = stalled ? attempt->votes + 2 : attempt->votes - (attempt->votes > 0);
    if (attempt->votes <= VOTES)
        return;
    attempt->votes = 0;
    attempt->limit = (unsigned)hywait__min(attempt->limit, attempt->marker_count) - 1;
}

/* Sleeps until no more than the limit is pending. False if that took too long. */
static bool hold(struct stream *stream, int64_t began_ns)
{
    const struct flood_attempt *attempt = &stream->flood.attempt;
    unsigned excess = attempt->marker_count - attempt->limit;
    /* Two polls to a lap. With one, a mean that was too long would only confirm itself. */
    int64_t gap_ns = attempt->mean_lap_ns / 2;
    const struct hywait__hold terms = {
        stream->flood.markers[(attempt->oldest + excess - 1) % FLOOD_MARKERS],
        .poll_ns = began_ns + gap_ns, .backlog_ns = LEAST_LIMIT * gap_ns, .relaxes = true};
    const struct hywait__work work = hywait__sized_work(hywait__intern("(full queue)"), 0);
    int64_t patience_ns =
        LEAST_PATIENCE_NS + (PATIENCE_LAPS + excess - 1) * attempt->longest_lap_ns;
    const struct hywait__request request = {
        .terms = {.work = &work,
                  .started_ns = began_ns,
                  .lead_ns = attempt->limit * attempt->mean_lap_ns},
        .deadline_ns = began_ns + hywait__min(patience_ns, MOST_PATIENCE_NS)};
    struct hywait__outcome outcome;
    int64_t booked_ns = account_begin_wait();
    int error = hywait__hold(stream->queue, &terms, &request, &outcome);
    account_end_wait(stream->account, booked_ns);
    return error == 0;
}

/* False if the attempt is over. */
static bool follow_lap(struct stream *stream, int64_t inside_ns, bool stalled, int64_t *lost_ns)
{
    struct flood *flood = &stream->flood;
    struct flood_attempt *attempt = &flood->attempt;
    if (!release_ended_markers(stream))
        return false;
    if (attempt->held && !attempt->marker_count) {
        /* A program that went on to wait for the device had no use for a longer lead. */
        attempt->held = false;
        if (hywait__queue_progress(stream->queue).awaited_ns <= flood->lap_ended_ns) {
            *lost_ns = (attempt->depth - attempt->limit + 1) * attempt->mean_lap_ns;
            return false;
        }
    }
    if (++attempt->quiet_laps > MOST_QUIET_LAPS || !place_marker(stream))
        return false;
    if (attempt->phase == FLOOD_HOLDING)
        adjust_limit(attempt, stalled);
    else
        probe(attempt, stalled);
    if (attempt->phase == FLOOD_HOLDING && attempt->limit < LEAST_LIMIT)
        return false;

    bool holds = attempt->phase == FLOOD_HOLDING && attempt->marker_count > attempt->limit;
    int64_t began_ns = hywait__now();
    bool in_time = !holds || hold(stream, began_ns);
    int64_t held_ns = hywait__now() - began_ns;
    attempt->held |= holds;
    if (holds || stalled)
        learn_lap(attempt, inside_ns + held_ns);
    *lost_ns = held_ns;
    return in_time;
}

static bool can_poll(const hywait_queue *queue)
{
    if (queue->polling_works != HYWAIT__AUTO)
        return queue->polling_works == HYWAIT__YES;
    return hywait__driver_is_pollable(queue->driver) &&
           hywait__driver_queries_return(queue->driver);
}

/* A policy that never sleeps has no use for a hold. */
static bool may_hold(const struct stream *stream)
{
    const hywait_queue *queue = stream->queue;
    return queue->in_order && !hywait__queue_leaves_alone(queue, queue->driver) &&
           hywait__driver_wait(queue->driver, queue->driver_spins) == HYWAIT_DRIVER_SPINS &&
           can_poll(queue) && hywait__queue_patience_ns(queue) != HYWAIT_FOREVER;
}

static bool is_stalled(struct flood_attempt *attempt, int64_t inside_ns)
{
    if (!inside_ns)
        return false;
    attempt->least_lap_ns =
        hywait__min(attempt->least_lap_ns ? attempt->least_lap_ns : DEAREST_LAP_NS, inside_ns);
    return inside_ns > attempt->least_lap_ns + STALL_NS;
}

/* Gives whether to time the next lap. */
static bool end_lap(struct stream *stream, bool unsafe)
{
    struct flood *flood = &stream->flood;
    struct flood_attempt *attempt = &flood->attempt;
    int64_t inside_ns = atomic_exchange_explicit(&flood->inside_ns, 0, memory_order_relaxed);
    int64_t lost_ns = 0;
    bool stalled = is_stalled(attempt, inside_ns);
    bool is_reported = stream->account && !stream->queue->driver->on_cpu;
    if (stalled && is_reported)
        account_own_waits(stream->account)->full_queue_ns += inside_ns - attempt->least_lap_ns;
    if (unsafe || !may_hold(stream)) {
        if (attempt->phase != FLOOD_TIMING)
            give_up(stream, 0);
        return is_reported;
    }
    if (stalled && attempt->phase == FLOOD_TIMING) {
        attempt->phase = FLOOD_PROBING;
        attempt->began_ns = hywait__now();
    }
    if (attempt->phase != FLOOD_TIMING) {
        if (!follow_lap(stream, inside_ns, stalled, &lost_ns))
            give_up(stream, lost_ns);
        flood->lap_ended_ns = hywait__now();
        return attempt->phase != FLOOD_TIMING;
    }
    uint64_t waits = hywait__queue_progress(stream->queue).own_waits;
    flood->laps_since_wait = waits == flood->waits ? flood->laps_since_wait + 1 : 0;
    flood->waits = waits;
    int64_t began_ns = flood->lap_ended_ns;
    flood->lap_ended_ns = hywait__now();
    return flood->laps_since_wait % TIME_EVERY == LEAST_LIMIT &&
           flood->lap_ended_ns - began_ns > STALL_NS &&
           flood->lap_ended_ns >= flood->paused_until_ns;
}

/* A thread that finds another here goes on. If that one never returns, there are no more holds. */
void flood_end_lap(struct stream *stream, bool unsafe)
{
    struct flood *flood = &stream->flood;
    if (atomic_exchange(&flood->in_use, true))
        return;
    int program_errno = errno;
    hywait_queue *queue = stream->queue;
    hywait__queue_retain(queue);
    atomic_store_explicit(&flood->timing, false, memory_order_relaxed);
    bool times = end_lap(stream, unsafe);
    atomic_store_explicit(&flood->entered_ns, 0, memory_order_relaxed);
    atomic_store_explicit(&flood->timing, times, memory_order_relaxed);
    atomic_store(&flood->in_use, false);
    hywait__queue_release(queue);
    errno = program_errno;
}
