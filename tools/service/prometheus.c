/* The status in Prometheus's text format. */
#include "tools/service/view.h"

#include <inttypes.h>

static const struct counter {
    const char *name, *help;
    double unit;
} counters[HYWAIT__COUNTS] = {
    [HYWAIT__WAITS] = {"waits_total", "Waits that have ended.", 1},
    [HYWAIT__WAITED_NS] = {"waited_seconds_total", "Time in those waits.", 1e9},
    [HYWAIT__CPU_NS] = {"cpu_seconds_total", "CPU time that the waiting threads used.", 1e9},
    [HYWAIT__SAVED_NS] = {"saved_cpu_seconds_total",
                          "CPU time that the driver's own wait would have used besides.", 1e9},
    [HYWAIT__LATE_NS] = {"late_seconds_total", "Time from the work's end to the wait's.", 1e9},
    [HYWAIT__WAKEUPS] = {"wakeups_total", "Sleeps in those waits.", 1},
    [HYWAIT__BUSY_HOST_WAITS] = {"busy_host_waits_total",
                                 "Waits in which a busy host kept the policy from spinning.", 1},
    [HYWAIT__QUOTA_WAITS] = {"quota_waits_total",
                             "Waits in which a CPU quota kept the policy from spinning.", 1},
};

static void print_heading(const char *name, const char *type, const char *help)
{
    printf("# HELP hywait_%s %s\n# TYPE hywait_%s %s\n", name, help, name, type);
}

/* The text is printable, so it has no line end to escape. */
static void print_label(const char *key, const char *text)
{
    printf(",%s=\"", key);
    for (; text && *text; text++)
        printf(*text == '"' || *text == '\\' ? "\\%c" : "%c", *text);
    putchar('"');
}

/* Leaves the labels open. */
static void print_series(const char *name, const struct view *view)
{
    char queue[24] = "other";
    if (view->index >= 0)
        snprintf(queue, sizeof queue, "%" PRId64, view->index);
    printf("hywait_%s{pid=\"%d\"", name, (int)view->found->pid);
    print_label("program", view->found->page.program.name);
    print_label("source", view->found->source);
    print_label("queue", queue);
}

void print_prometheus(struct views views)
{
    size_t processes = 0;
    print_heading("queue_info", "gauge", "A queue's device and policy, and what overrides that.");
    for (const struct view *view = views.of; view < views.of + views.count; view++) {
        processes += view == views.of || view->found->pid != view[-1].found->pid;
        print_series("queue_info", view);
        print_label("device", view->device);
        print_label("policy", view->policy);
        print_label("left_alone", view_left_alone(view).key);
        print_label("overridden_by", view_overridden(view).key);
        puts("} 1");
    }
    for (size_t i = 0; i < HYWAIT__COUNTS; i++) {
        print_heading(counters[i].name, "counter", counters[i].help);
        for (const struct view *view = views.of; view < views.of + views.count; view++) {
            print_series(counters[i].name, view);
            printf("} %.15g\n", (double)view->totals[i] / counters[i].unit);
        }
    }
    print_heading("worst_late_seconds", "gauge", "The most that one wait has been late.");
    for (const struct view *view = views.of; view < views.of + views.count; view++) {
        print_series("worst_late_seconds", view);
        printf("} %.15g\n", (double)view->worst_late_ns / 1e9);
    }
    print_heading("processes", "gauge", "Processes that use hywait.");
    printf("hywait_processes %zu\n", processes);
}
