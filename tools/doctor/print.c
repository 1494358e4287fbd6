/* The findings in plain words. */
#include <string.h>

#include "tools/common/format.h"
#include "tools/doctor/findings.h"

#define COARSE_TIMER_NS 400e3
#define NOTABLE_SHARE 0.1

#define DURATION(object, key) format_duration(field_number(object, key)).text
#define PERCENT(object, key) format_percent(field_number(object, key)).text

static bool says(const json_t *object, const char *key, const char *text)
{
    return strcmp(field_text(object, key), text) == 0;
}

void print_host(const json_t *host)
{
    const json_t *sleeps = json_object_get(host, "sleeps");
    puts("This host");
    if (json_object_get(host, "error")) {
        printf("  It could not be checked: %s.\n", field_text(host, "error"));
        return;
    }
    for (size_t i = 0; i < json_array_size(sleeps); i++) {
        const json_t *sleep = json_array_get(sleeps, i);
        printf("  A sleep of %s ends %s late, and costs %s of CPU.\n", DURATION(sleep, "length_ns"),
               DURATION(sleep, "overshoot_ns"), DURATION(sleep, "cpu_ns"));
    }
    if (field_is_true(host, "busy"))
        puts("  Other work is keeping it busy, so these figures may be too high.");
    else if (field_number(json_array_get(sleeps, 0), "overshoot_ns") > COARSE_TIMER_NS)
        puts("  Its timers are coarse, so hywait can sleep only through long kernels.");
    if (says(host, "io_uring_error", ""))
        puts("  io_uring is available, though few policies need it.");
    else
        printf("  io_uring is refused (%s). hywait works without it.\n",
               field_text(host, "io_uring_error"));
    if (field_number(host, "quota_cores") > 0)
        printf("  A CPU quota allows %s cores, which spinning waits would use up.\n",
               format_number(field_number(host, "quota_cores")).text);
}

static void print_driver(const json_t *device)
{
    const json_t *stock = json_object_get(device, "stock");
    if (says(device, "driver_wait", "spins"))
        puts("  Its wait spins: the waiting thread keeps a core busy.");
    else if (says(device, "driver_wait", "sleeps"))
        puts("  Its wait sleeps: the waiting thread leaves its core free.");
    else if (field_is_true(device, "cpu"))
        puts("  The waiting thread may help to run the kernels.");
    else
        puts("  Cannot tell whether its wait spins or sleeps.");

    if (says(device, "polling", "works"))
        puts("  A program can ask whether work has ended, without waiting for it.");
    else if (says(device, "polling", "broken"))
        puts("  Asking whether work has ended blocks, or is answered only inside a wait.");
    else
        puts("  Cannot tell whether a program can ask, without waiting, if work has ended.");

    if (!says(device, "callbacks", "") && isnan(field_number(device, "callback_delay_ns")))
        puts("  Its callbacks, which tell a program that work has ended, come only once it waits.");
    else if (!says(device, "callbacks", ""))
        printf("  Its callbacks are %s: they come %s after the work ends.\n",
               field_text(device, "callbacks"), DURATION(device, "callback_delay_ns"));
    else if (says(device, "api", bench_apis[BENCH_OPENCL]->name))
        puts("  Cannot tell whether its callbacks are prompt.");
    printf("  Waiting for %s of work at a time, the process uses %s of a core.\n",
           DURATION(stock, "round_trip_ns"), PERCENT(stock, "process_cpu_share"));
}

static void print_drop_in(const json_t *device)
{
    const json_t *ours = json_object_get(device, "hywait");
    if (!says(device, "drop_in_error", ""))
        printf("  The check under 'hywait run' failed: %s.\n", field_text(device, "drop_in_error"));
    else if (!field_is_true(device, "drop_in_loads"))
        puts("  The drop-in does not load, so 'hywait run' changes nothing here.");
    else if (json_is_object(ours))
        printf("  The drop-in loads into programs. Under 'hywait run' the process uses %s of a "
               "core.\n",
               PERCENT(ours, "process_cpu_share"));
    else
        puts("  The drop-in loads.");
    if (field_is_true(device, "loader_replaced"))
        puts(
            "  'hywait run' has to replace the OpenCL loader, so OPENCL_LAYERS alone will not do.");
}

static void print_gain(const json_t *device)
{
    double saved = field_number(device, "saved_cpu_share");
    if (field_is_true(device, "cpu"))
        puts("  Gain: nothing. Its kernels run on the CPU, so hywait leaves its waits alone.");
    else if (says(device, "driver_wait", "sleeps"))
        puts("  Gain: nothing. Its wait already sleeps, so hywait leaves it alone.");
    else if (isnan(saved))
        puts("  Gain: cannot tell.");
    else if (saved < NOTABLE_SHARE)
        puts("  Gain: nothing to speak of. The process uses as much CPU with hywait as without.");
    else if (field_number(device, "slowdown_share") > 0)
        printf("  Gain: about %s of a core for each waiting thread, with the work %s slower.\n",
               PERCENT(device, "saved_cpu_share"), PERCENT(device, "slowdown_share"));
    else
        printf("  Gain: about %s of a core for each waiting thread, at the same speed.\n",
               PERCENT(device, "saved_cpu_share"));
}

void print_device(const json_t *device)
{
    printf("\n%s (%s, %s)", field_text(device, "name"), field_text(device, "api"),
           field_text(device, "driver"));
    if (field_number(device, "count") > 1)
        printf(", measured once for all %.0f", field_number(device, "count"));
    putchar('\n');
    if (json_object_get(device, "error")) {
        printf("  It could not be checked: %s.\n", field_text(device, "error"));
        return;
    }
    print_driver(device);
    print_drop_in(device);
    print_gain(device);
    if (field_is_true(device, "busy_host"))
        puts("  The host was busy. For what cannot be told, try again when it is quiet.");
    printf("  hywait finds these things out in each run. To tell it in advance, give 'hywait run' "
           "this\n  option, or put the part in quotes in /etc/hywait.conf:\n    --queue '%s'\n",
           field_text(device, "rule"));
}
