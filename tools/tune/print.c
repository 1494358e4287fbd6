/* The findings as tables and as a picture. */
#include "tools/tune/report.h"

#include "engine/trace/ring.h"
#include "tools/common/format.h"
#include "tools/common/json.h"
#include "tools/common/plot.h"
#include "tools/common/table.h"

struct title {
    char text[32];
};

static struct title title_of(const json_t *queue)
{
    struct title title = {"Unattached queues"};
    if (field_number(queue, "queue") != HYWAIT__UNATTACHED)
        snprintf(title.text, sizeof title.text, "Queue %.0f", field_number(queue, "queue"));
    return title;
}

static bool is_advised(const json_t *queue, const json_t *setting)
{
    return json_equal(json_object_get(queue, "policy"), json_object_get(setting, "policy"));
}

static bool is_within_budget(const json_t *object)
{
    return field_is_true(object, "within_budget");
}

static const json_t *busiest_queue(const json_t *report)
{
    const json_t *queues = json_object_get(report, "queues"), *busiest = json_array_get(queues, 0);
    for (size_t i = 1; i < json_array_size(queues); i++)
        if (field_number(json_array_get(queues, i), "device_ns") >
            field_number(busiest, "device_ns"))
            busiest = json_array_get(queues, i);
    return busiest;
}

static void print_settings(const json_t *queue)
{
    static const struct {
        const char *metric, *heading;
        struct formatted (*format)(double value);
    } columns[] = {
        {"cpu_share", "CPU", format_percent},
        {"late_ns", "late", format_duration},
        {"slowdown_share", "slowdown", format_percent},
        {"wakeups", "wake-ups a wait", format_number},
    };
    const json_t *settings = json_object_get(queue, "settings");
    struct table table = {0};
    table_column(&table, "policy", TABLE_LEFT);
    for (size_t i = 0; i < sizeof columns / sizeof *columns; i++)
        table_column(&table, columns[i].heading, TABLE_RIGHT);
    table_column(&table, "", TABLE_LEFT);
    for (size_t row = 0; row < json_array_size(settings); row++) {
        const json_t *setting = json_array_get(settings, row);
        const char *verdict = is_within_budget(setting) ? "" : "over budget";
        table_text(&table, field_text(setting, "policy"));
        for (size_t i = 0; i < sizeof columns / sizeof *columns; i++)
            table_text(&table, columns[i].format(field_number(setting, columns[i].metric)).text);
        table_text(&table, is_advised(queue, setting) && !*verdict ? "<- best" : verdict);
    }
    if (table_print(&table, stdout) != 0)
        tune_out_of_memory();
}

static void print_queue(const json_t *report, const json_t *queue)
{
    const json_t *doubts = json_object_get(queue, "doubts");
    double replayed = field_number(queue, "replayed");
    printf("%s: %.0f of %.0f wait%s replayed, the first %.0f as a warm-up\n"
           "Recorded under %s. Work takes %s on average; the longest is %s.\n\n",
           title_of(queue).text, replayed, field_number(queue, "waits"),
           format_plural(field_number(queue, "waits")), field_number(queue, "warm_up"),
           field_text(queue, "recorded_policy"),
           format_duration(field_number(queue, "device_ns") / replayed).text,
           field_text(queue, "longest_work"));
    print_settings(queue);
    for (size_t i = 0; i < json_array_size(doubts); i++)
        printf("Note: %s.\n", json_string_value(json_array_get(doubts, i)));
    if (!is_within_budget(queue))
        printf("No setting meets %s here; %s comes nearest.\n", field_text(report, "budget"),
               field_text(queue, "policy"));
    else if (field_is_true(queue, "keep"))
        printf("Keep %s: nothing else does better by more than the forecasts' noise.\n",
               field_text(queue, "policy"));
    putchar('\n');
}

/* Unattached queues can only be given the policy of all. Else the busiest queue's is that. */
static void print_options(const json_t *report)
{
    const json_t *queues = json_object_get(report, "queues"), *first = json_array_get(queues, 0);
    const char *common = field_text(
        field_number(first, "queue") == HYWAIT__UNATTACHED ? first : busiest_queue(report),
        "policy");
    const char *plugin = "";
    printf("Use: --policy %s", common);
    for (size_t i = 0; i < json_array_size(queues); i++) {
        const json_t *queue = json_array_get(queues, i);
        if (strcmp(field_text(queue, "policy"), common) != 0)
            printf(" --queue index:%.0f=%s", field_number(queue, "queue"),
                   field_text(queue, "policy"));
        plugin = *plugin ? plugin : field_text(queue, "plugin");
    }
    if (*plugin)
        printf(" --plugin '%s'", plugin);
    putchar('\n');
}

void tune_print(const json_t *report)
{
    const json_t *queues = json_object_get(report, "queues");
    printf("Forecasts, from a replay in simulated time. Lateness is over the driver's own wait.\n");
    if (!field_is_true(report, "host_recorded"))
        printf(
            "The trace holds too few sleeps to tell their cost, so an H100 host's is assumed.\n");
    putchar('\n');
    for (size_t i = 0; i < json_array_size(queues); i++)
        print_queue(report, json_array_get(queues, i));
    print_options(report);
}

static bool beats(const json_t *setting, const json_t *other)
{
    return field_number(setting, "cpu_share") < field_number(other, "cpu_share") &&
           field_number(setting, "late_ns") <= field_number(other, "late_ns");
}

/* The curve joins the settings that no other beats on both counts. The first is the driver's. */
static enum plot_mark mark_of(const json_t *queue, size_t index)
{
    const json_t *settings = json_object_get(queue, "settings");
    if (is_advised(queue, json_array_get(settings, index)))
        return PLOT_CHOSEN;
    for (size_t i = 1; i < json_array_size(settings); i++)
        if (index == 0 || beats(json_array_get(settings, i), json_array_get(settings, index)))
            return PLOT_OTHER;
    return PLOT_CURVE;
}

bool tune_plot(const json_t *report, FILE *out)
{
    const json_t *queue = busiest_queue(report), *settings = json_object_get(queue, "settings");
    struct plot_point points[MAX_TRIALS];
    for (size_t i = 0; i < json_array_size(settings); i++) {
        const json_t *setting = json_array_get(settings, i);
        points[i] =
            (struct plot_point){field_text(setting, "policy"), field_number(setting, "late_ns"),
                                field_number(setting, "cpu_share"), mark_of(queue, i)};
    }
    char subtitle[160];
    double replayed = field_number(queue, "replayed");
    snprintf(subtitle, sizeof subtitle,
             "%s: %.0f wait%s of %s on average, replayed in simulated time", title_of(queue).text,
             replayed, format_plural(replayed),
             format_duration(field_number(queue, "device_ns") / replayed).text);
    return plot_write_svg(&(struct plot){"Forecast CPU against lateness", subtitle,
                                         "best trade-offs", "other settings", points,
                                         json_array_size(settings)},
                          out) == 0;
}
