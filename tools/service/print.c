/* The status for people, and as JSON. */
#include "tools/service/view.h"

#include <errno.h>
#include <error.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/common/format.h"
#include "tools/common/json.h"
#include "tools/common/table.h"

#define FORMAT_VERSION 1

static double mean_late_ns(const struct view *view)
{
    int64_t waits = view->totals[HYWAIT__WAITS];
    return waits ? (double)view->totals[HYWAIT__LATE_NS] / (double)waits : NAN;
}

static void add_row(struct table *table, const struct view *view)
{
    const struct found *found = view->found;
    const char *mark = found->page.is_drop_in ? "" : " (library)";
    table_cell(table, "%d", (int)found->pid);
    table_cell(table, "%.24s", found->page.program.name);
    if (view->index < 0)
        table_cell(table, "others%s", mark);
    else
        table_cell(table, "%" PRId64 "%s: %.24s", view->index, mark, view->device);
    table_text(table, *view->policy ? view->policy : "-");
    table_text(table, format_number(view->rates[HYWAIT__WAITS]).text);
    table_text(table, format_percent(view->rates[HYWAIT__CPU_NS] / 1e9).text);
    table_text(table, format_percent(view->rates[HYWAIT__SAVED_NS] / 1e9).text);
    table_text(table, format_duration((double)view->totals[HYWAIT__SAVED_NS]).text);
    table_text(table, format_duration(mean_late_ns(view)).text);
    table_text(table, format_duration((double)view->worst_late_ns).text);
}

static void print_remark(const struct view *view, const char *start, const char *end)
{
    if (!end || !*end)
        return;
    if (view->index < 0)
        printf("%s, other queues: %s%s.\n", view->found->label, start, end);
    else
        printf("%s, queue %" PRId64 ": %s%s.\n", view->found->label, view->index, start, end);
}

void print_table(struct views views)
{
    static const char *const names[] = {"program", "queue", "policy"};
    static const char *const figures[] = {"waits/s",      "CPU",  "saved",
                                          "saved in all", "late", "worst"};
    if (!views.count) {
        printf("No process uses hywait.%s\n", geteuid() ? " Only root sees other users'." : "");
        return;
    }
    struct table table = {0};
    table_column(&table, "pid", TABLE_RIGHT);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        table_column(&table, names[i], TABLE_LEFT);
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
        table_column(&table, figures[i], TABLE_RIGHT);
    for (size_t i = 0; i < views.count; i++)
        add_row(&table, &views.of[i]);
    if (table_print(&table, stdout) != 0)
        error(EXIT_FAILURE, ENOMEM, "cannot print the table");
    for (const struct view *view = views.of; view < views.of + views.count; view++) {
        print_remark(view, "its waits are left to the driver, as ", view_left_alone(view).text);
        print_remark(view, "it sleeps where its policy would spin, as ",
                     view_overridden(view).text);
        print_remark(view, "at its next use its policy becomes ", view->pending_policy);
    }
}

static json_t *describe_queue(const struct view *view)
{
    static const char *const keys[HYWAIT__COUNTS] = {
        [HYWAIT__WAITS] = "waits",
        [HYWAIT__WAITED_NS] = "waited_ns",
        [HYWAIT__CPU_NS] = "cpu_ns",
        [HYWAIT__SAVED_NS] = "saved_ns",
        [HYWAIT__LATE_NS] = "late_ns",
        [HYWAIT__WAKEUPS] = "wakeups",
        [HYWAIT__BUSY_HOST_WAITS] = "busy_host_waits",
        [HYWAIT__QUOTA_WAITS] = "quota_waits",
    };
    json_t *queue = json_pack(
        "{sI ss ss ss ss? ss? ss? sf sf sf so sI}", "index", (json_int_t)view->index, "source",
        view->found->source, "device", view->device, "policy", view->policy, "pending_policy",
        *view->pending_policy ? view->pending_policy : NULL, "left_alone",
        view_left_alone(view).key, "overridden_by", view_overridden(view).key, "waits_per_second",
        view->rates[HYWAIT__WAITS], "cpu_share", view->rates[HYWAIT__CPU_NS] / 1e9, "saved_share",
        view->rates[HYWAIT__SAVED_NS] / 1e9, "mean_late_ns", json_finite(mean_late_ns(view)),
        "worst_late_ns", (json_int_t)view->worst_late_ns);
    for (size_t i = 0; i < HYWAIT__COUNTS; i++)
        json_object_set_new(queue, keys[i], json_integer(view->totals[i]));
    return queue;
}

/* On one line, so that --watch gives a stream of them. */
void print_json(struct views views)
{
    json_t *processes = json_array(), *queues = NULL;
    for (const struct view *view = views.of; view < views.of + views.count; view++) {
        const struct found *found = view->found;
        if (view == views.of || found->pid != view[-1].found->pid)
            json_array_append_new(processes, json_pack("{si ss so}", "pid", (int)found->pid,
                                                       "program", found->page.program.name,
                                                       "queues", queues = json_array()));
        json_array_append_new(queues, describe_queue(view));
    }
    json_t *status = json_pack("{si so}", "version", FORMAT_VERSION, "processes", processes);
    json_dumpf(status, stdout, JSON_REAL_PRECISION(7));
    putchar('\n');
    json_decref(status);
}
