#include "engine/core/status.h"

#include "engine/core/catalogue.h"
#include "engine/core/record.h"
#include "engine/os/relaxed.h"
#include "engine/os/text.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define SWITCH_VARIABLE "HYWAIT_STATUS"

static struct hywait__lock lock; /* For edits to the page. It comes after a queue's lock. */
static struct hywait__listing *holders[HYWAIT__PAGE_ROWS];

static void begin_edit(void)
{
    hywait__lock(&lock);
    hywait__page->edits |= 1;
}

static void end_edit(void)
{
    hywait__page->edits++;
    hywait__unlock(&lock);
}

/* The child gets a page of its own when it attaches a queue. */
static void reset_in_child(void)
{
    int program_errno = errno;
    lock = (struct hywait__lock){0};
    for (size_t i = 0; i < HYWAIT__PAGE_ROWS; i++) {
        if (holders[i])
            holders[i]->row = HYWAIT__SHARED_ROW;
        holders[i] = NULL;
    }
    hywait__page_leave_to_parent();
    errno = program_errno;
}

static void prepare_for_fork(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

static void share_page(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_for_fork);
    const char *text = secure_getenv(SWITCH_VARIABLE);
    hywait__lock(&lock);
    hywait__page->is_drop_in = hywait__is_drop_in();
    if (!hywait__os_is_simulated() && !(text && hywait__is_switch(text, false)))
        hywait__page_share(text && hywait__is_word(text, "sealed"));
    hywait__unlock(&lock);
}

static void start_clock(struct hywait__row *row, int64_t now_ns)
{
    row->totals.at_ns = row->newer.at_ns = row->older.at_ns = now_ns;
}

static void claim_row(hywait_queue *queue)
{
    struct hywait__listing *listing = &queue->state->listing;
    /* In simulated time, to read the clock is to move it. */
    int64_t now_ns = hywait__os_is_simulated() ? 0 : hywait__now();
    begin_edit();
    struct hywait__row *rows = hywait__page->rows;
    if (!rows[HYWAIT__SHARED_ROW].totals.at_ns)
        start_clock(&rows[HYWAIT__SHARED_ROW], now_ns);
    unsigned index = HYWAIT__SHARED_ROW + 1;
    while (index < HYWAIT__PAGE_ROWS && holders[index])
        index++;
    if (index < HYWAIT__PAGE_ROWS && queue->number != HYWAIT__NO_INDEX) {
        holders[index] = listing;
        listing->row = index;
        memset(&rows[index], 0, sizeof *rows);
        memcpy(rows[index].device, listing->device, sizeof listing->device);
        start_clock(&rows[index], now_ns);
        rows[index].number = queue->number;
        rows[index].in_use = true;
    }
    end_edit();
}

void hywait__status_open(hywait_queue *queue, const char *device)
{
    struct hywait__listing *listing = &queue->state->listing;
    int program_errno = errno;
    share_page();
    device = device ? device : "";
    const struct hywait__observer *observer = hywait__find_observer();
    struct account *account =
        observer ? observer->open(queue->number, device, !hywait__is_drop_in()) : NULL;
    hywait__lock(&queue->state->lock);
    snprintf(listing->device, sizeof listing->device, "%s", device);
    listing->observer = observer;
    listing->account = account;
    /* Another thread may have used the queue already, when it had no name and no row. */
    queue->changes_seen = 0;
    listing->order = 0;
    claim_row(queue);
    hywait__status_show_policy(queue);
    hywait__unlock(&queue->state->lock);
    errno = program_errno;
}

/* A row of the queue's own has one writer, who holds the queue's lock. */
static void add(struct hywait__row *row, bool shared, enum hywait__count count, int64_t amount)
{
    _Atomic int64_t *total = &row->totals.of[count];
    if (shared)
        atomic_fetch_add_explicit(total, amount, memory_order_relaxed);
    else /* Unsigned, as the page may hold anything. */
        STORE(*total, (int64_t)((uint64_t)LOAD(*total) + (uint64_t)amount));
}

static void raise_to(_Atomic int64_t *most, int64_t value)
{
    int64_t known = LOAD(*most);
    while (value > known && !atomic_compare_exchange_weak(most, &known, value))
        continue;
}

static void copy_totals(struct hywait__counts *to, struct hywait__counts *from)
{
    STORE(to->at_ns, LOAD(from->at_ns));
    for (size_t i = 0; i < HYWAIT__COUNTS; i++)
        STORE(to->of[i], LOAD(from->of[i]));
}

static void take_snapshot_if_due(struct hywait__row *row, int64_t now_ns)
{
    if (now_ns - HYWAIT__SNAPSHOT_EVERY_NS < LOAD(row->newer.at_ns))
        return;
    copy_totals(&row->older, &row->newer);
    copy_totals(&row->newer, &row->totals);
}

/* So the process's totals never fall. What was not recent in the row is not recent there. */
static void move_to_shared_row(struct hywait__row *row, int64_t now_ns)
{
    struct hywait__row *shared = &hywait__page->rows[HYWAIT__SHARED_ROW];
    for (size_t i = 0; i < HYWAIT__COUNTS; i++) {
        shared->totals.of[i] += row->totals.of[i];
        shared->newer.of[i] += row->older.of[i];
        shared->older.of[i] += row->older.of[i];
    }
    raise_to(&shared->totals.at_ns, row->totals.at_ns);
    raise_to(&shared->worst_late_ns, row->worst_late_ns);
    take_snapshot_if_due(shared, now_ns);
    row->in_use = false;
}

void hywait__status_close(hywait_queue *queue)
{
    struct hywait__listing *listing = &queue->state->listing;
    hywait__lock(&queue->state->lock);
    hywait__record_stored(queue);
    hywait__unlock(&queue->state->lock);
    if (listing->account)
        listing->observer->close(listing->account);
    if (listing->row == HYWAIT__SHARED_ROW)
        return;
    begin_edit();
    move_to_shared_row(hywait__status_row(queue), hywait__os_is_simulated() ? 0 : hywait__now());
    holders[listing->row] = NULL;
    end_edit();
}

static bool driver_spins(const struct hywait__driver *driver, const struct hywait__spec *spec)
{
    return driver && hywait__driver_wait(driver, spec->driver_spins) == HYWAIT_DRIVER_SPINS;
}

static enum hywait__left_alone why_left_alone(const hywait_queue *queue)
{
    const struct hywait__driver *driver = queue->driver;
    if (!driver || !hywait__queue_leaves_alone(queue, driver))
        return HYWAIT__NOT_LEFT_ALONE;
    if (queue->is_off)
        return HYWAIT__POLICY_IS_NATIVE;
    if (driver->on_cpu)
        return HYWAIT__DEVICE_IS_CPU;
    return hywait__driver_wait(driver, queue->driver_spins) == HYWAIT_DRIVER_SLEEPS
               ? HYWAIT__DRIVER_SLEEPS
               : HYWAIT__DRIVER_UNTRIED;
}

void hywait__status_show_policy(const hywait_queue *queue)
{
    const struct hywait__listing *listing = &queue->state->listing;
    const struct hywait__spec *spec = &queue->state->spec;
    if (listing->account)
        listing->observer->set_policy(listing->account, spec->text,
                                      driver_spins(queue->driver, spec));
    if (listing->row == HYWAIT__SHARED_ROW)
        return;
    begin_edit();
    struct hywait__row *row = hywait__status_row(queue);
    snprintf(row->policy, sizeof row->policy, "%s", spec->text);
    row->left_alone = why_left_alone(queue);
    end_edit();
}

static void count(const hywait_queue *queue, int64_t took_ns, int64_t returned_ns)
{
    struct hywait__row *row = hywait__status_row(queue);
    bool shared = queue->state->listing.row == HYWAIT__SHARED_ROW;
    add(row, shared, HYWAIT__WAITS, 1);
    add(row, shared, HYWAIT__WAITED_NS, took_ns);
    STORE(row->totals.at_ns, returned_ns);
}

void hywait__status_count_wait(const hywait_queue *queue, const struct hywait__outcome *outcome)
{
    count(queue, outcome->returned_ns - outcome->began_ns, outcome->returned_ns);
}

void hywait__status_count_call(const hywait_queue *queue, int64_t took_ns, int64_t returned_ns)
{
    struct hywait__row *row = hywait__status_row(queue);
    count(queue, took_ns, returned_ns);
    if (queue->state->listing.row != HYWAIT__SHARED_ROW)
        STORE(row->left_alone, why_left_alone(queue));
    take_snapshot_if_due(row, returned_ns);
}

/* Kept apart, so that a wait with no report needs no stack for it. */
__attribute__((noinline)) static void tell_observer(const hywait_queue *queue,
                                                    const struct hywait__outcome *outcome,
                                                    const struct hywait__spec *spec,
                                                    struct hywait__lateness lateness)
{
    const struct hywait__queue_state *state = queue->state;
    size_t kernel = state->tallies.latest;
    struct hywait_stats wait = {
        .size = sizeof wait,
        .name = state->tallies.of[kernel].name,
        .policy = *spec->text ? spec->text : spec->policy->name,
        .unmet_budgets = hywait__budgets_unmet(&state->budgets, &state->spec),
        .uring_error = state->uring_error,
        .driver_wait_spins = driver_spins(outcome->driver, spec),
    };
    hywait__count_wait(&wait, outcome, lateness);
    state->listing.observer->add_wait(state->listing.account, kernel, &wait);
}

void hywait__status_add_figures(const hywait_queue *queue, const struct hywait__outcome *outcome,
                                const struct hywait__spec *spec, struct hywait__lateness lateness)
{
    struct hywait__row *row = hywait__status_row(queue);
    bool shared = queue->state->listing.row == HYWAIT__SHARED_ROW;
    int64_t waited_ns = outcome->returned_ns - outcome->began_ns;
    int64_t cpu_ns = hywait__min(outcome->cpu_ns, waited_ns);
    add(row, shared, HYWAIT__CPU_NS, cpu_ns);
    add(row, shared, HYWAIT__LATE_NS, lateness.late_ns);
    add(row, shared, HYWAIT__WAKEUPS, outcome->wakeups);
    if (outcome->wakeups && driver_spins(outcome->driver, spec))
        add(row, shared, HYWAIT__SAVED_NS,
            hywait__saved_ns(waited_ns, hywait__slept_ns(outcome), cpu_ns, lateness.overslept_ns));
    /* Only these would have spun, and heed either. */
    bool yields = !outcome->blocked && spec->price >= 1 &&
                  (spec->policy == &hywait__balanced || spec->policy == &hywait__latency ||
                   spec->policy == &hywait__power || spec->policy == &hywait__backoff);
    if (yields && (outcome->over_quota || outcome->gave_way))
        add(row, shared, outcome->over_quota ? HYWAIT__QUOTA_WAITS : HYWAIT__BUSY_HOST_WAITS, 1);
    raise_to(&row->worst_late_ns, lateness.overslept_ns);
    if (!shared)
        STORE(row->left_alone, why_left_alone(queue));
    take_snapshot_if_due(row, outcome->returned_ns);
    if (queue->state->listing.account)
        tell_observer(queue, outcome, spec, lateness);
}
