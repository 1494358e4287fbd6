#include "tools/bench/chart.h"

#include <string.h>

#include "tools/bench/report.h"
#include "tools/bench/score.h"
#include "tools/common/plot.h"

#define PRICED SCORE_HEADLINE ","

static const struct {
    const char *method;
    enum plot_mark mark;
} own_marks[] = {{SCORE_HEADLINE, PLOT_CHOSEN}, {"latency", PLOT_CURVE}, {"power", PLOT_CURVE}};

/* Returns false for a method that the picture leaves out. */
static bool make_point(const json_t *method, struct plot_point *point)
{
    const char *name = field_text(method, "method"), *group = field_text(method, "group");
    *point = (struct plot_point){name, field_number(method, "late_ns"),
                                 field_number(method, "cpu_share"), PLOT_OTHER};
    bool shown = strcmp(group, SCORE_PEERS) == 0;
    if (strncmp(name, PRICED, strlen(PRICED)) == 0) {
        point->label += strlen(PRICED);
        point->mark = PLOT_CURVE;
    }
    for (size_t i = 0; i < BENCH_COUNT(own_marks); i++)
        if (strcmp(name, own_marks[i].method) == 0)
            point->mark = own_marks[i].mark;
    return (shown || point->mark != PLOT_OTHER) && point->late_ns > 0 && point->cpu_share > 0;
}

static size_t make_points(const json_t *report, struct plot_point points[PLOT_MAX_POINTS])
{
    const json_t *methods = json_object_get(json_object_get(report, "score"), "methods");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(methods) && count < PLOT_MAX_POINTS; i++)
        count += make_point(json_array_get(methods, i), &points[count]);
    return count;
}

bool bench_can_chart(const json_t *report)
{
    struct plot_point points[PLOT_MAX_POINTS];
    return make_points(report, points) > 0;
}

bool bench_write_chart(const json_t *report, FILE *out)
{
    const json_t *device = json_object_get(report, "device");
    const json_t *workloads = json_object_get(report, "workloads");
    const char *first = json_string_value(json_array_get(workloads, 0));
    char title[2 * BENCH_NAME_SIZE], subtitle[2 * BENCH_NAME_SIZE];
    snprintf(title, sizeof title, "CPU against lateness on %s%s", field_text(device, "name"),
             json_is_true(json_object_get(device, "simulated")) ? " (simulated)" : "");
    if (json_array_size(workloads) == 1 && first)
        snprintf(subtitle, sizeof subtitle, "Workload %s.", first);
    else
        snprintf(subtitle, sizeof subtitle, "Geometric means over %zu workloads.",
                 json_array_size(workloads));

    struct plot_point points[PLOT_MAX_POINTS];
    const struct plot plot = {title,    subtitle,
                              "hywait", "other schemes, re-implemented",
                              points,   make_points(report, points)};
    return plot_write_svg(&plot, out) == 0;
}
