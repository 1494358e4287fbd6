#include "tools/doctor/findings.h"

#include <string.h>

#include "engine/os/text.h"

/* Shares of the work's own time that a wait spends on the CPU. Other load changes them little. */
#define SPINNING_SHARE 0.3
#define SLEEPING_SHARE 0.1
#define PROMPT_CALLBACK_NS 500e3
#define NOISE_MARGIN 4 /* A delay must be this many times the round trips' own spread. */

json_t *host_findings(const struct host_checkup *host)
{
    json_t *sleeps = json_array();
    for (size_t i = 0; i < CHECKUP_SLEEPS; i++)
        json_array_append_new(
            sleeps, json_pack("{sf sf sf}", "length_ns", host->sleeps[i].length_ns, "overshoot_ns",
                              host->sleeps[i].overshoot_ns, "cpu_ns", host->sleeps[i].cpu_ns));
    return json_pack("{sb so ss? so}", "busy", host->busy, "sleeps", sleeps, "io_uring_error",
                     host->uring_error ? strerror(host->uring_error) : NULL, "quota_cores",
                     json_finite(host->quota_cores > 0 ? host->quota_cores : NAN));
}

/* On a CPU device, a waiter that seems to spin may be running the kernel. */
static const char *judge_wait(const struct device_checkup *stock)
{
    const struct loop_checkup *loop = &stock->loop;
    double share = loop->wait_cpu_ns / loop->least_ns;
    if (share > SPINNING_SHARE)
        return stock->work.device.is_cpu ? NULL : "spins";
    /* On a busy host, the work may simply have ended before the wait began. */
    return share < SLEEPING_SHARE && (loop->slept_share > 0.5 || !loop->busy_host) ? "sleeps"
                                                                                   : NULL;
}

static const char *judge_polling(const struct device_checkup *stock)
{
    /* A poll that blocks for one short kernel of a chain would pass unnoticed. */
    if (stock->good_polls == CHECKUP_POLLS)
        return stock->work.launches == 1 ? "works" : NULL;
    /* A poll can lose its core to a CPU device's own threads, when they have none to spare. */
    bool starved = stock->work.device.is_cpu && stock->loop.busy_host;
    return stock->bad_polls == CHECKUP_POLLS && !starved ? "broken" : NULL;
}

/* Noise can make a callback late, but not prompt. */
static const char *judge_callbacks(const struct device_checkup *stock)
{
    const struct loop_checkup *loop = &stock->loop;
    if (stock->callback_delay_ns < PROMPT_CALLBACK_NS)
        return "prompt";
    double noise_ns = loop->spread_ns + loop->median_ns - loop->least_ns;
    return !loop->busy_host &&
                   stock->callback_delay_ns > PROMPT_CALLBACK_NS + NOISE_MARGIN * noise_ns
               ? "late"
               : NULL;
}

/* A rule matches part of a name, so take the longest part that the grammar and a shell allow. */
static void write_selector(FILE *out, const char *name)
{
    const char *longest = "";
    for (char *rest = strdupa(name); rest;) {
        const char *part = hywait__trim(strsep(&rest, "=;'?"));
        longest = strlen(part) > strlen(longest) ? part : longest;
    }
    fprintf(out, "device:%s=", longest);
}

static json_t *make_rule(const struct bench_choice *device, const char *wait, const char *polling,
                         const char *callbacks)
{
    char rule[2 * BENCH_NAME_SIZE] = "";
    FILE *out = fmemopen(rule, sizeof rule - 1, "w");
    if (!out)
        return json_null();
    write_selector(out, device->name);
    fputs(device->is_cpu ? "native" : "balanced", out);
    if (wait)
        fprintf(out, ",driver-wait=%s", wait);
    if (polling)
        fprintf(out, ",polling=%s", polling);
    if (callbacks)
        fprintf(out, ",callbacks=%s", callbacks);
    fclose(out);
    return json_string(rule);
}

static json_t *describe_loop(const struct loop_checkup *loop)
{
    if (loop->median_ns == 0)
        return json_null();
    return json_pack("{sf sf sf}", "round_trip_ns", loop->median_ns, "waiter_cpu_share",
                     loop->waiter_share, "process_cpu_share", loop->process_share);
}

static void add_gain(json_t *device, const struct loop_checkup *stock,
                     const struct loop_checkup *ours)
{
    bool known = ours->median_ns > 0 && !stock->busy_host && !ours->busy_host;
    double slower_ns = ours->median_ns - stock->median_ns;
    if (slower_ns < (stock->spread_ns + ours->spread_ns) / 2)
        slower_ns = 0;
    json_object_set_new(device, "saved_cpu_share",
                        json_finite(known ? stock->process_share - ours->process_share : NAN));
    json_object_set_new(device, "slowdown_share",
                        json_finite(known ? slower_ns / stock->median_ns : NAN));
}

json_t *device_findings(const struct device_checkup *stock, const struct device_checkup *drop_in)
{
    const struct bench_choice *choice = &stock->work.device;
    json_t *device =
        json_pack("{ss ss ss sb sb}", "api", bench_apis[choice->api]->name, "name", choice->name,
                  "driver", choice->driver, "cpu", choice->is_cpu, "simulated", choice->simulated);
    if (stock->error[0]) {
        json_object_set_new(device, "error", json_string(stock->error));
        return device;
    }
    const char *wait = judge_wait(stock), *polling = judge_polling(stock);
    const char *callbacks = judge_callbacks(stock);
    bool replaced = drop_in->under_drop_in && strcmp(stock->library, drop_in->library) != 0;
    json_object_update_new(
        device,
        json_pack("{sb ss? ss? ss? so sb ss? sb so so so}", "busy_host",
                  stock->loop.busy_host || drop_in->loop.busy_host, "driver_wait", wait, "polling",
                  polling, "callbacks", callbacks, "callback_delay_ns",
                  json_finite(stock->callback_delay_ns), "drop_in_loads", drop_in->under_drop_in,
                  "drop_in_error", drop_in->error[0] ? drop_in->error : NULL, "loader_replaced",
                  replaced && choice->api == BENCH_OPENCL, "stock", describe_loop(&stock->loop),
                  "hywait", describe_loop(&drop_in->loop), "rule",
                  make_rule(choice, wait, polling, callbacks)));
    add_gain(device, &stock->loop, &drop_in->loop);
    return device;
}
