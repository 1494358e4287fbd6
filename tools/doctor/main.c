/* hywait doctor: measures this host, and says in plain words what hywait will gain on it. */
#include <argp.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine/os/os.h"
#include "tools/common/child.h"
#include "tools/common/command.h"
#include "tools/common/format.h"
#include "tools/common/modules.h"
#include "tools/common/text.h"
#include "tools/doctor/checkup.h"
#include "tools/dropin/opencl/front/platforms.h"

#define CHECK_TIMEOUT_NS PLATFORMS_TIMEOUT_NS
#define PROMPT_CALLBACK_NS (500 * HYWAIT__US)
#define COARSE_TIMER_NS (400 * HYWAIT__US)
#define NOTABLE_SHARE 0.1

#define DURATION(ns) format_duration(ns).text
#define PERCENT(share) format_percent(share).text

static bool examine(const char *what, void (*check)(const void *, void *), const void *argument,
                    void *result, size_t size)
{
    int error = child_call(check, argument, result, size, CHECK_TIMEOUT_NS);
    if (error)
        printf("  The check of %s %s.\n", what, error == -ETIMEDOUT ? "hung" : "failed");
    return !error;
}

static bool report_loader(void)
{
    static char listing[16384];
    char launcher[PATH_MAX], tool[PATH_MAX];
    puts("Loader");
    if (find_launcher(launcher) && find_module(MODULE_PLATFORMS, tool))
        child_capture((const char *[]){launcher, "run", "--", tool, "libOpenCL.so.1", NULL}, NULL,
                      listing, sizeof listing, CHECK_TIMEOUT_NS);
    bool layered = strstr(listing, PLATFORMS_LAYERED);
    puts(layered ? "  The drop-in loads." : "  The drop-in does not load.");
    return layered;
}

static void report_host(void)
{
    struct host_checkup host = {0};
    puts("\nHost");
    if (!examine("the host", check_host, NULL, &host, sizeof host))
        return;
    for (size_t i = 0; i < CHECKUP_SLEEPS; i++)
        printf("  A sleep of %s has a timer overshoot of %s, and costs %s of CPU.\n",
               DURATION(host.sleeps[i].length_ns), DURATION(host.sleeps[i].overshoot_ns),
               DURATION(host.sleeps[i].cpu_ns));
    if (host.sleeps[0].overshoot_ns > COARSE_TIMER_NS)
        puts("  Timers are coarse, so only long kernels can be slept through.");
    if (host.uring_error)
        printf("  io_uring is refused (%s). A futex stands in, and everything works.\n",
               strerror(host.uring_error));
    else
        puts("  io_uring is available.");
    if (host.quota_cores > 0)
        printf("  A CPU quota allows %s cores, which spinning waits would spend.\n",
               format_number(host.quota_cores).text);
    else
        puts("  There is no CPU quota.");
}

static void report_gain(const struct driver_checkup *driver)
{
    double gain = driver->stock.process_share - driver->hywait.process_share;
    double slowdown = fmax(driver->hywait.round_trip_ns / driver->stock.round_trip_ns - 1, 0);
    if (!driver->wait_spins)
        puts("  Gain: nothing. This driver's wait already sleeps, so hywait leaves waits to it.");
    else if (gain < NOTABLE_SHARE)
        puts("  Gain: nothing to speak of. The process uses as much CPU with hywait as without.");
    else
        printf("  Gain: about %s of a core for each waiting thread, with kernels %s slower.\n",
               PERCENT(gain), PERCENT(slowdown));
}

static void report_driver(unsigned index)
{
    struct driver_checkup driver = {0};
    printf("\nDriver %u\n", index);
    if (!examine("this driver", check_driver, &index, &driver, sizeof driver))
        return;
    if (!driver.device_count) {
        printf("  %s has no device.\n", driver.platform);
        return;
    }
    printf("  %s, measured on %s (1 of %u), with kernels of %s.\n", driver.platform, driver.device,
           driver.device_count, DURATION(driver.stock.round_trip_ns));
    printf("  Its wait %s: the waiter uses %s of a core, and the process %s%s.\n",
           driver.wait_spins ? "spins" : "sleeps", PERCENT(driver.stock.waiter_share),
           PERCENT(driver.stock.process_share), driver.runs_on_cpu ? " with the kernels" : "");
    printf("  With hywait the waiter uses %s, and the process %s.\n",
           PERCENT(driver.hywait.waiter_share), PERCENT(driver.hywait.process_share));
    if (!driver.polling_works)
        puts("  An event's status cannot be polled: the query blocks, or moves only in a wait.");
    bool prompt = driver.callback_delay_ns < PROMPT_CALLBACK_NS;
    if (isinf(driver.callback_delay_ns))
        puts("  Its callbacks do not come by themselves.");
    else
        printf("  Its callbacks are %s, with a delay of %s.\n", prompt ? "prompt" : "late",
               DURATION(driver.callback_delay_ns));
    report_gain(&driver);
    printf("  To spare hywait finding this out: --policy balanced,driver-wait=%s,polling=%s,"
           "callbacks=%s\n",
           driver.wait_spins ? "spins" : "sleeps", driver.polling_works ? "works" : "broken",
           prompt ? "prompt" : "late");
}

static int doctor_command(int argc, char **argv)
{
    const struct argp parser = {.doc = "Measure this host, and say what hywait will gain on it."};
    if (argp_parse(&parser, argc, argv, 0, NULL, NULL))
        return EXIT_USAGE;
    setvbuf(stdout, NULL, _IOLBF, 0);
    unsetenv("OPENCL_LAYERS"); /* The drivers are measured as they are. */

    bool layered = report_loader();
    report_host();
    unsigned count = 0;
    if (examine("the drivers", count_drivers, NULL, &count, sizeof count) && !count)
        puts(
            "\nNo OpenCL driver was found, and without one a loader loads no layers. Install one,\n"
            "or see hywait on the simulated GPU with 'hywait bench --quick'.");
    for (unsigned i = 0; i < count && i < CHECKUP_MAX_DRIVERS; i++)
        report_driver(i);
    if (count && !layered)
        puts("\nUntil the drop-in loads, only programs that link libhywait gain anything.");
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    return command_main("hywait doctor", doctor_command, argc, argv);
}
