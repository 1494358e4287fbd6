#include "tools/service/view.h"

#include <errno.h>
#include <error.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A queue is idle after two snapshots' time with no wait, and this many of its usual gaps. */
#define IDLE_GAPS 3
/* A policy counts as overridden once this share of its recent waits were. */
#define NOTABLE_SHARE 0.1

static int64_t clamp(int64_t value, int64_t most)
{
    return hywait__min(hywait__max(value, 0), most);
}

/* The page is read while it is written, and may be damaged, so no part may exceed its whole. */
static void read_totals(struct view *view, const struct hywait__row *row)
{
    int64_t *totals = view->totals;
    for (size_t i = 0; i < HYWAIT__COUNTS; i++)
        totals[i] = clamp(row->totals.of[i], INT64_MAX);
    int64_t waited_ns = totals[HYWAIT__WAITED_NS];
    totals[HYWAIT__CPU_NS] = clamp(totals[HYWAIT__CPU_NS], waited_ns);
    totals[HYWAIT__SAVED_NS] = clamp(totals[HYWAIT__SAVED_NS], waited_ns - totals[HYWAIT__CPU_NS]);
    totals[HYWAIT__LATE_NS] = clamp(totals[HYWAIT__LATE_NS], waited_ns);
    view->worst_late_ns = clamp(row->worst_late_ns, waited_ns);
}

static void read_rates(struct view *view, const struct hywait__row *row, int64_t now_ns)
{
    double recent[HYWAIT__COUNTS];
    for (size_t i = 0; i < HYWAIT__COUNTS; i++)
        recent[i] = fmax((double)view->totals[i] - (double)row->older.of[i], 0);
    double span_ns = (double)row->totals.at_ns - (double)row->older.at_ns;
    double quiet_ns = (double)now_ns - (double)row->totals.at_ns;
    bool is_idle = span_ns <= 0 || (quiet_ns > 2 * HYWAIT__SNAPSHOT_EVERY_NS &&
                                    quiet_ns * recent[HYWAIT__WAITS] > IDLE_GAPS * span_ns);
    /* A new queue's first few waits are no rate. */
    span_ns = fmax(span_ns, fmin(span_ns + quiet_ns, HYWAIT__SNAPSHOT_EVERY_NS));
    for (size_t i = 0; i < HYWAIT__COUNTS; i++)
        view->rates[i] = is_idle ? 0 : recent[i] * 1e9 / span_ns;
}

static struct view view_of(const struct found *found, const struct hywait__row *row, int64_t now_ns)
{
    struct view view = {found, .index = -1, .device = "", .policy = ""};
    struct hywait__order order;
    if (row->in_use) {
        view.index = row->number;
        view.device = row->device;
        view.policy = row->policy;
        view.left_alone = row->left_alone < HYWAIT__LEFT_ALONE_REASONS ? row->left_alone : 0;
    }
    if (page_pending_order(&found->page, row, &order))
        memcpy(view.pending_policy, order.policy, sizeof order.policy);
    read_totals(&view, row);
    read_rates(&view, row, now_ns);
    return view;
}

static void add(struct views *views, struct view view)
{
    /* The array doubles at each power of two. */
    if ((views->count & (views->count - 1)) == 0)
        views->of = reallocarray(views->of, 2 * views->count + 1, sizeof view);
    if (!views->of)
        error(EXIT_FAILURE, ENOMEM, "cannot list the queues");
    else
        views->of[views->count++] = view;
}

static int compare_indexes(const void *one, const void *other)
{
    int64_t a = ((const struct view *)one)->index, b = ((const struct view *)other)->index;
    return (a > b) - (a < b);
}

struct views views_of(const struct found *list, int64_t now_ns)
{
    struct views views = {0};
    for (const struct found *found = list; found; found = found->next) {
        const struct hywait__row *rows = found->page.rows, *shared = &rows[HYWAIT__SHARED_ROW];
        size_t first = views.count;
        for (size_t i = 0; i < HYWAIT__PAGE_ROWS; i++)
            if (rows[i].in_use)
                add(&views, view_of(found, &rows[i], now_ns));
        if (views.count > first)
            qsort(views.of + first, views.count - first, sizeof *views.of, compare_indexes);
        if (shared->totals.of[HYWAIT__WAITS] || views.count == first)
            add(&views, view_of(found, shared, now_ns));
    }
    return views;
}

struct reason view_left_alone(const struct view *view)
{
    static const struct reason reasons[HYWAIT__LEFT_ALONE_REASONS] = {
        [HYWAIT__POLICY_IS_NATIVE] = {"native", "its policy is native"},
        [HYWAIT__DEVICE_IS_CPU] = {"cpu-device", "the device is the CPU itself"},
        [HYWAIT__DRIVER_SLEEPS] = {"driver-sleeps", "the driver's own wait already sleeps"},
        [HYWAIT__DRIVER_UNTRIED] = {"driver-untried",
                                    "the driver's own wait has not been seen to keep a core busy"},
    };
    return reasons[view->left_alone];
}

struct reason view_overridden(const struct view *view)
{
    double notable = NOTABLE_SHARE * view->rates[HYWAIT__WAITS];
    if (view->rates[HYWAIT__QUOTA_WAITS] > notable)
        return (struct reason){"quota", "the process is near its CPU quota"};
    if (view->rates[HYWAIT__BUSY_HOST_WAITS] > notable)
        return (struct reason){"busy-host", "the host is busy, and other work needs the core"};
    return (struct reason){0};
}
