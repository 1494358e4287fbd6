#include "tools/tune/report.h"

#include "tools/common/text.h"
#include "tools/tune/replay.h"

#define VAGUE 0.25
#define FEW_WAITS 30

static json_t *printable(const char *text)
{
    return json_string(text_make_printable(strdupa(text)));
}

static json_t *describe_trial(const struct trial *trial)
{
    return json_pack("{s:o, s:f, s:f, s:f, s:f, s:f, s:f, s:f, s:b}", "policy",
                     printable(trial->policy), "cpu_share", trial->cpu_share, "cpu_ns",
                     trial->cpu_ns, "late_ns", trial->late_ns, "slowdown_share", trial->slowdown,
                     "wakeups", trial->wakeups, "cpu_noise_ns", trial->cpu_noise_ns,
                     "late_noise_ns", trial->late_noise_ns, "within_budget", trial->within_budget);
}

static json_t *list_doubts(const struct script *script)
{
    json_t *doubts = json_array();
    if (script->waits < FEW_WAITS)
        json_array_append_new(doubts, json_string("so few waits say little: record a longer run"));
    if (script->vagueness > VAGUE)
        json_array_append_new(doubts,
                              json_string("the recorded policy polled too seldom to time the "
                                          "work well: record again with --policy latency"));
    if (COUNT(script->queue->sleeps) == 0 &&
        script->device_ns > (int64_t)script->waits * script->host.deep_sleep_ns)
        json_array_append_new(doubts, json_string("the recorded waits never slept, so how slow the "
                                                  "program is after a sleep is a guess"));
    if (!script->queue->pollable)
        json_array_append_new(doubts, json_string("this driver cannot be polled, or wakes late; "
                                                  "replay assumes that it does neither"));
    return doubts;
}

static json_t *describe_curve(const struct simgpu_curve *curve)
{
    json_t *points = json_array();
    for (size_t i = 0; i < curve->count; i++)
        json_array_append_new(points, json_pack("[I, I]", (json_int_t)curve->points[i].sleep_ns,
                                                (json_int_t)curve->points[i].value_ns));
    return points;
}

static json_t *describe_model(const struct script *script)
{
    const struct call_costs *costs = &script->costs;
    return json_pack(
        "{s:I, s:I, s:I, s:I, s:I, s:I, s:o, s:o, s:o}", "enqueue_ns",
        (json_int_t)costs->enqueue_ns, "marker_ns", (json_int_t)costs->marker_ns, "setup_ns",
        (json_int_t)costs->setup_ns, "awake_ns", (json_int_t)costs->awake_ns, "return_ns",
        (json_int_t)costs->return_ns, "deep_sleep_ns", (json_int_t)script->host.deep_sleep_ns,
        "sleep_cpu_ns", describe_curve(&script->host.cpu), "overshoot_ns",
        describe_curve(&script->host.overshoot), "cold_ns", describe_curve(&script->host.cold));
}

static const char *longest_work(const struct script *script)
{
    const struct cue *longest = script->cues;
    for (const struct cue *cue = script->cues; cue < script->cues + script->count; cue++)
        longest = cue->duration_ns > longest->duration_ns ? cue : longest;
    return longest->command->work.name;
}

/* The file that a policy needs, or null. */
static json_t *plugin_of(const char *policy, const struct wishes *wishes)
{
    for (const struct plugin *p = wishes->plugins; p < wishes->plugins + wishes->plugin_count; p++)
        if (strcspn(policy, ",") == strlen(p->policy) &&
            strncasecmp(policy, p->policy, strlen(p->policy)) == 0)
            return printable(p->path);
    return json_null();
}

static json_t *describe_queue(const struct script *script, const struct wishes *wishes,
                              const struct advice *advice)
{
    const struct recorded_queue *queue = script->queue;
    json_t *settings = json_array();
    for (size_t i = 0; i < advice->count; i++)
        json_array_append_new(settings, describe_trial(&advice->trials[i]));
    return json_pack("{s:i, s:o, s:o, s:I, s:I, s:I, s:I, s:o, s:o, s:b, s:b, s:o, s:o, s:o}",
                     "queue", queue->number, "longest_work", printable(longest_work(script)),
                     "recorded_policy", printable(queue->policy), "waits",
                     (json_int_t)COUNT(queue->waits), "replayed", (json_int_t)script->waits,
                     "warm_up", (json_int_t)advice->warm_up, "device_ns",
                     (json_int_t)script->device_ns, "settings", settings, "policy",
                     printable(advice->trials[advice->best].policy), "within_budget",
                     advice->trials[advice->best].within_budget, "keep", advice->keep, "plugin",
                     plugin_of(advice->trials[advice->best].policy, wishes), "doubts",
                     list_doubts(script), "model", describe_model(script));
}

json_t *tune_report(const struct recording *recording, const struct wishes *wishes)
{
    struct simgpu_host host = replay_open();
    bool has_host = fit_host(recording, &host);
    struct advice *advice = tune_allocate(1, sizeof *advice);
    json_t *queues = json_array();
    for (const struct recorded_queue *queue = recording->queues; queue; queue = queue->hh.next) {
        struct script script;
        script_write(&script, queue, &host);
        if (script.waits) {
            advise(&script, wishes, advice);
            if (json_array_append_new(queues, describe_queue(&script, wishes, advice)) != 0)
                tune_out_of_memory();
        }
        script_free(&script);
    }
    free(advice);
    if (json_array_size(queues) == 0) {
        json_decref(queues);
        return NULL;
    }
    json_t *report =
        json_pack("{s:i, s:o, s:b, s:I, s:b, s:o}", "version", TUNE_REPORT_VERSION, "budget",
                  printable(wishes->budget + (*wishes->budget == ',')), "complete",
                  recording->complete && !recording->cut_line, "dropped",
                  (json_int_t)recording->dropped, "host_recorded", has_host, "queues", queues);
    if (!report)
        tune_out_of_memory();
    return report;
}
