/* The doctor's verdicts from given measurements, and the command on whole drivers. */
#include <hywait/wait.h>

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/cli/run.h"
#include "tools/doctor/findings.h"

TestSuite(doctor, .timeout = 120);

static const struct device_checkup spinner = {
    .work = {.device = {.name = "GPU"}, .launches = 1},
    .loop = {.least_ns = 5e6,
             .median_ns = 5.01e6,
             .spread_ns = 10e3,
             .wait_cpu_ns = 5e6,
             .process_share = 1},
    .good_polls = CHECKUP_POLLS,
    .callback_delay_ns = 15e6,
};

static void check_rule(const struct device_checkup *stock, const char *expected)
{
    json_t *device = device_findings(stock, &spinner);
    cr_assert_str_eq(field_text(device, "rule"), expected);
    cr_assert_eq(hywait_check_policy(strchr(expected, '=') + 1), 0);
    cr_assert_eq(isnan(field_number(device, "saved_cpu_share")) != 0, stock->loop.busy_host);
    json_decref(device);
}

Test(doctor, a_quiet_host_gets_every_verdict)
{
    check_rule(&spinner, "device:GPU=balanced,driver-wait=spins,polling=works,callbacks=late");
}

Test(doctor, what_a_busy_host_could_have_caused_is_left_out)
{
    struct device_checkup stock = spinner;
    stock.loop.busy_host = true;
    check_rule(&stock, "device:GPU=balanced,driver-wait=spins,polling=works");
    stock.loop.wait_cpu_ns = 10e3;
    stock.good_polls = CHECKUP_POLLS - 1, stock.bad_polls = 1;
    check_rule(&stock, "device:GPU=balanced");
}

Test(doctor, a_delay_within_the_spread_of_the_round_trips_is_not_lateness)
{
    struct device_checkup stock = spinner;
    stock.loop.spread_ns = 1e6, stock.callback_delay_ns = 2e6;
    check_rule(&stock, "device:GPU=balanced,driver-wait=spins,polling=works");
}

Test(doctor, a_busy_waiter_on_a_cpu_device_keeps_its_waits)
{
    struct device_checkup stock = spinner;
    stock.work.device = (struct bench_choice){.name = "a=b; Bob's big CPU ", .is_cpu = true};
    check_rule(&stock, "device:s big CPU=native,polling=works,callbacks=late");
}

/* The first device of a driver. */
static json_t *examine(const char *driver)
{
    setenv("OCL_ICD_VENDORS", driver, 1);
    cr_assert_eq(hywait("doctor --json 2>/dev/null; : "), 0, "%s", output);
    json_t *report = json_loads(output, 0, NULL);
    json_t *device = json_incref(json_array_get(json_object_get(report, "devices"), 0));
    json_decref(report);
    return device;
}

Test(doctor, a_query_that_blocks_is_found)
{
    setenv("HYWAIT_SIMGPU", "blocking-query", 1);
    json_t *device = examine(SIMGPU_PATH);
    cr_assert(field_is_true(device, "drop_in_loads"), "%s", output);
    cr_assert(strstr(field_text(device, "rule"), "polling=broken"), "%s", output);
    json_decref(device);
}

static void check_cpu_driver(const char *driver)
{
    if (access(driver, R_OK) != 0)
        cr_skip_test("%s is not installed", driver);
    json_t *device = examine(driver);
    const char *rule = field_text(device, "rule");
    cr_assert(strstr(rule, "=native") && !strstr(rule, "spins"), "%s", output);
    json_decref(device);
}

/* Other people's drivers are not clean under the sanitizers. */
#ifndef __SANITIZE_ADDRESS__
#define SANITIZED false
#else
#define SANITIZED true
#endif

Test(doctor, works_on_oclgrind, .disabled = SANITIZED)
{
    check_cpu_driver("/usr/lib/oclgrind/liboclgrind-rt-icd.so");
}

Test(doctor, works_on_rusticl_which_caps_loops, .disabled = SANITIZED)
{
    setenv("RUSTICL_ENABLE", "llvmpipe", 1);
    check_cpu_driver("/etc/OpenCL/vendors/rusticl.icd");
}
