/* The report's rows and goals as tables. */
#include <string.h>

#include "tools/bench/report.h"
#include "tools/common/table.h"

static void add_metric(struct table *table, const json_t *row, const struct bench_column *column)
{
    const json_t *metric = json_object_get(json_object_get(row, "metrics"), column->metric);
    table_text(table, column->format(field_number(metric, "median")).text);
    if (!column->spread)
        return;
    double spread = (field_number(metric, "max") - field_number(metric, "min")) / 2;
    bool known = json_array_size(json_object_get(metric, "rounds")) > 1;
    table_text(table, known ? column->format(spread).text : "");
}

static void add_note(struct table *table, const json_t *row)
{
    if (json_object_get(row, "error"))
        table_cell(table, "FAILED: %s", field_text(row, "error"));
    else if (json_object_get(row, "skipped"))
        table_cell(table, "skipped: %s", field_text(row, "skipped"));
    else
        table_text(table, json_object_get(row, "simulated_habits") ? "simulated GPU" : "");
}

void bench_print_rows(const struct bench_suite *suite, const json_t *report,
                      bool (*shown)(const json_t *report, const json_t *row))
{
    struct table table = {0};
    table_column(&table, "workload", TABLE_LEFT);
    table_column(&table, "method", TABLE_LEFT);
    for (const struct bench_column *column = suite->columns; column->metric; column++) {
        table_column(&table, column->heading, TABLE_RIGHT);
        if (column->spread)
            table_column(&table, "+/-", TABLE_RIGHT);
    }
    table_column(&table, "", TABLE_LEFT);

    const char *previous = "";
    size_t i;
    json_t *row;
    json_array_foreach(json_object_get(report, "rows"), i, row)
    {
        if (shown && !shown(report, row))
            continue;
        const char *workload = field_text(row, "workload");
        table_text(&table, strcmp(workload, previous) == 0 ? "" : workload);
        table_text(&table, field_text(row, "method"));
        for (const struct bench_column *column = suite->columns; column->metric; column++)
            add_metric(&table, row, column);
        add_note(&table, row);
        previous = workload;
    }
    table_print(&table, stdout);
}

static struct formatted format_metric(const char *metric, double value)
{
    const char *unit = strrchr(metric, '_');
    if (unit && strcmp(unit, "_ns") == 0)
        return format_duration(value);
    return unit && strcmp(unit, "_share") == 0 ? format_percent(value) : format_number(value);
}

void bench_print_goals(const json_t *report)
{
    const json_t *goals = json_object_get(report, "goals");
    if (!json_array_size(goals))
        return;
    struct table table = {0};
    table_column(&table, "workload", TABLE_LEFT);
    table_column(&table, "method", TABLE_LEFT);
    table_column(&table, "metric", TABLE_LEFT);
    table_column(&table, "measured", TABLE_RIGHT);
    table_column(&table, "goal", TABLE_RIGHT);
    table_column(&table, "", TABLE_LEFT);
    size_t i;
    json_t *goal;
    json_array_foreach(goals, i, goal)
    {
        const char *metric = field_text(goal, "metric");
        bool at_least = json_object_get(goal, "at_least");
        double limit = field_number(goal, at_least ? "at_least" : "at_most");
        table_text(&table, field_text(goal, "workload"));
        table_text(&table, field_text(goal, "method"));
        table_text(&table, metric);
        table_text(&table, format_metric(metric, field_number(goal, "value")).text);
        table_cell(&table, "%s %s", at_least ? ">=" : "<=", format_metric(metric, limit).text);
        table_text(&table, json_is_true(json_object_get(goal, "met")) ? "met" : "MISSED");
    }
    putchar('\n');
    table_print(&table, stdout);
}
