/* hywait doctor: measures this host and each of its devices, and says what hywait will gain. */
#include <argp.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/os/os.h"
#include "tools/common/child.h"
#include "tools/common/command.h"
#include "tools/common/modules.h"
#include "tools/doctor/findings.h"

#define CHECK_TIMEOUT_NS (60 * HYWAIT__SECOND) /* A host with many idle GPUs starts slowly. */

enum {
    OPTION_JSON = 256,
    OPTION_WORKER
};

static struct {
    bool json;
    int channel; /* In a process that checks a device: to its parent. */
} request = {.channel = -1};

struct device_list {
    enum bench_api_id api;
    size_t count;
    struct bench_choice devices[BENCH_MAX_DEVICES];
};

static const char *describe_failure(int error)
{
    return error == -ETIMEDOUT ? "the check hung" : "the check's process died";
}

/* What a driver prints must not mix with the findings. */
static void divert_output(void)
{
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static bool tell_parent(const char *message)
{
    static struct device_checkup failed;
    snprintf(failed.error, sizeof failed.error, "%s", message);
    return child_send(request.channel, &failed, sizeof failed) == 0;
}

static int serve(int channel, void (*check)(struct device_checkup *))
{
    static struct device_checkup checkup;
    request.channel = channel;
    bench_on_failure(tell_parent);
    divert_output();
    if (child_receive(channel, &checkup.work, sizeof checkup.work, CHILD_NO_TIMEOUT) != 0)
        return EXIT_FAILURE;
    check(&checkup);
    return child_send(channel, &checkup, sizeof checkup) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int start_stock(int channel, const void *unused)
{
    (void)unused;
    return serve(channel, check_driver);
}

static int start_drop_in(int channel, const void *unused)
{
    (void)unused;
    char launcher[PATH_MAX], self[PATH_MAX], worker[32];
    snprintf(worker, sizeof worker, "--worker=%d", channel);
    if (find_launcher(launcher) && find_module(MODULE_DOCTOR, self))
        execl(launcher, launcher, "run", "--", self, worker, (char *)NULL);
    return EXIT_FAILURE;
}

static void check_in_child(int (*start)(int, const void *), struct checkup_work work,
                           struct device_checkup *checkup)
{
    struct child child;
    int error = child_start(&child, start, NULL);
    if (!error) {
        child_send(child.channel, &work, sizeof work);
        error = child_receive(child.channel, checkup, sizeof *checkup, CHECK_TIMEOUT_NS);
        child_finish(&child, 0);
    }
    if (error) {
        *checkup = (struct device_checkup){0};
        snprintf(checkup->error, sizeof checkup->error, "%s", describe_failure(error));
    }
    checkup->work.device = work.device;
}

static json_t *examine_device(const struct bench_choice *choice)
{
    struct device_checkup stock, drop_in = {0};
    check_in_child(start_stock, (struct checkup_work){.device = *choice}, &stock);
    if (!stock.error[0])
        check_in_child(start_drop_in, stock.work, &drop_in);
    return device_findings(&stock, &drop_in);
}

static void list_devices(const void *unused, void *device_list)
{
    (void)unused;
    struct device_list *list = device_list;
    divert_output();
    list->count = bench_apis[list->api]->list(list->devices);
}

/* How many of the list's first `among` devices are the same model as this one. */
static size_t count_alike(const struct device_list *list, size_t among,
                          const struct bench_choice *one)
{
    size_t count = 0;
    for (const struct bench_choice *other = list->devices; other < list->devices + among; other++)
        count += strcmp(other->name, one->name) == 0 && strcmp(other->driver, one->driver) == 0;
    return count;
}

static void add_device(json_t *devices, json_t *device)
{
    if (!request.json)
        print_device(device);
    json_array_append_new(devices, device);
}

static void examine_api(enum bench_api_id api, json_t *devices)
{
    struct device_list list = {.api = api};
    int error = child_call(list_devices, NULL, &list, sizeof list, CHECK_TIMEOUT_NS);
    if (error) {
        add_device(devices, json_pack("{ss ss ss ss}", "api", bench_apis[api]->name, "name",
                                      "The list of devices", "driver", "all drivers", "error",
                                      describe_failure(error)));
        return;
    }
    if (!list.count && !request.json)
        printf("\nNo %s driver with a device was found.\n", bench_apis[api]->name);
    for (size_t i = 0; i < list.count; i++) {
        if (count_alike(&list, i, &list.devices[i]))
            continue;
        json_t *device = examine_device(&list.devices[i]);
        size_t count = count_alike(&list, list.count, &list.devices[i]);
        json_object_set_new(device, "count", json_integer((json_int_t)count));
        add_device(devices, device);
    }
}

static json_t *examine_host(void)
{
    struct host_checkup host = {0};
    int error = child_call(check_host, NULL, &host, sizeof host, CHECK_TIMEOUT_NS);
    return error ? json_pack("{ss}", "error", describe_failure(error)) : host_findings(&host);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    (void)state;
    if (key == OPTION_JSON)
        request.json = true;
    else if (key == OPTION_WORKER)
        request.channel = (int)strtol(argument, NULL, 10);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static int doctor_command(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"json", OPTION_JSON, 0, 0, "Print the findings as JSON", 0},
        {"worker", OPTION_WORKER, "FD", OPTION_HIDDEN, 0, 0},
        {0},
    };
    const struct argp parser = {options, parse_option,
                                .doc = "Measure this host, and say what hywait will gain on it."};
    if (argp_parse(&parser, argc, argv, 0, NULL, NULL))
        return EXIT_USAGE;
    if (request.channel >= 0)
        _exit(serve(request.channel, check_drop_in)); /* Drivers can be slow to shut down. */
    setvbuf(stdout, NULL, _IOLBF, 0);
    /* The drivers are measured as they are, and the user's files are not written. */
    unsetenv("OPENCL_LAYERS");
    unsetenv("HYWAIT_REPORT");
    unsetenv("HYWAIT_TRACE");
    setenv("HYWAIT_CONFIG", "/dev/null", 1);

    json_t *host = examine_host(), *devices = json_array();
    if (!request.json)
        print_host(host);
    for (enum bench_api_id api = 0; api < BENCH_APIS; api++)
        examine_api(api, devices);
    json_t *report = json_pack("{si ss so so}", "version", DOCTOR_REPORT_VERSION, "hywait",
                               HYWAIT_VERSION, "host", host, "devices", devices);
    if (request.json)
        json_write_report(report, stdout);
    else if (!json_array_size(devices))
        puts("\nInstall one, or see hywait on the simulated GPU with 'hywait bench --quick'.");
    json_decref(report);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    return command_main("hywait doctor", doctor_command, argc, argv);
}
