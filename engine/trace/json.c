#include "engine/trace/json.h"

#include "engine/model/sleep_cost.h"
#include "engine/os/os.h"
#include "engine/os/text.h"

#include <hywait/trace.h>

#include <errno.h>
#include <inttypes.h>
#include <math.h>

/* Each queue is drawn as a thread, with an id above any that Linux gives out. */
#define FIRST_QUEUE_TRACK 5000000
#define DESCRIPTION_LIFE_NS (100 * HYWAIT__MS)
#define LONGEST_NAME_BYTES 255
#define SHORTEST_LISTED_SLEEP_NS (16 * HYWAIT__US)
#define LONGEST_LISTED_SLEEP_NS (40 * HYWAIT__MS)

static void write_string(FILE *out, const char *text)
{
    hywait__write_json_string(out, text, LONGEST_NAME_BYTES);
}

static void add_text(const struct hywait__json *json, const char *key, const char *text)
{
    fprintf(json->out, ",\"%s\":", key);
    write_string(json->out, text);
}

static void add_integer(const struct hywait__json *json, const char *key, int64_t value)
{
    fprintf(json->out, ",\"%s\":%" PRId64, key, value);
}

static void add_real(const struct hywait__json *json, const char *key, double value)
{
    fprintf(json->out, ",\"%s\":%.9g", key, isfinite(value) ? value : 0);
}

static void add_flag(const struct hywait__json *json, const char *key, bool value)
{
    fprintf(json->out, ",\"%s\":%s", key, value ? "true" : "false");
}

static void add_microseconds(const struct hywait__json *json, const char *key, int64_t time_ns)
{
    time_ns = hywait__max(time_ns, 0);
    fprintf(json->out, ",\"%s\":%" PRId64 ".%03" PRId64, key, time_ns / HYWAIT__US,
            time_ns % HYWAIT__US);
}

static int64_t track_of(const struct hywait__record *record)
{
    return (int64_t)FIRST_QUEUE_TRACK + record->queue;
}

/* Opens an event and its arguments. With no duration it is an instant. */
static void open_event(const struct hywait__json *json, const char *name, int64_t track,
                       int32_t queue, int64_t from_ns, const int64_t *to_ns)
{
    fprintf(json->out, ",\n{\"name\":\"%s\",\"ph\":\"%s\",\"pid\":%d,\"tid\":%" PRId64, name,
            to_ns ? "X" : "i", json->process, track);
    add_microseconds(json, "ts", from_ns - json->origin_ns);
    if (to_ns)
        add_microseconds(json, "dur", *to_ns - from_ns);
    fprintf(json->out, ",\"args\":{\"queue\":%" PRId32, queue);
}

static void open_on_queue(const struct hywait__json *json, const char *name,
                          const struct hywait__record *record, int64_t at_ns)
{
    open_event(json, name, track_of(record), record->queue, at_ns, NULL);
}

static void open_on_thread(const struct hywait__json *json, const char *name,
                           const struct hywait__record *record)
{
    open_event(json, name, record->thread, record->queue, record->from_ns, &record->to_ns);
}

static void close_event(const struct hywait__json *json)
{
    fputs("}}", json->out);
}

static void write_enqueue(const struct hywait__json *json, const struct hywait__record *record)
{
    const struct hywait__work *work = &record->enqueue.work;
    open_on_queue(json, "enqueue", record, record->from_ns);
    add_text(json, "work", work->name);
    add_integer(json, "command", (int64_t)record->enqueue.command);
    /* Folded, so that it is exact as a double. */
    add_integer(json, "variant", (int64_t)(hywait__mix(0, work->variant) >> 16));
    add_real(json, "size", work->measures[0]);
    add_real(json, "argument", work->measures[1]);
    add_flag(json, "kernel", work->is_kernel);
    add_flag(json, "event", record->enqueue.has_event);
    close_event(json);
}

static void write_estimate(const struct hywait__json *json, const struct hywait__record *record)
{
    open_on_queue(json, "estimate", record, record->from_ns);
    add_text(json, "work", record->estimate.name);
    add_integer(json, "expected_ns", record->estimate.expected_ns);
    add_real(json, "p10_ns", roundf(record->estimate.early_ns));
    add_real(json, "p90_ns", roundf(record->estimate.late_ns));
    add_real(json, "surprise", record->estimate.surprise);
    add_integer(json, "took_ns", record->from_ns - record->estimate.began_ns);
    close_event(json);
}

static void write_sleep(const struct hywait__json *json, const struct hywait__record *record)
{
    open_on_thread(json, record->kind == HYWAIT__RECORD_PROBE ? "probe" : "sleep", record);
    add_text(json, "mechanism", hywait_mechanism_name(record->sleep.mechanism));
    add_integer(json, "asked_ns", hywait__min(record->sleep.asked_ns, 86400 * HYWAIT__SECOND));
    add_integer(json, "previous_ns", record->sleep.previous_ns);
    add_integer(json, "cpu_ns", record->sleep.cpu_ns);
    close_event(json);
}

static void describe_queue(struct hywait__json *json, const struct hywait__record *record)
{
    static const char *const waits[] = {[HYWAIT_DRIVER_UNTRIED] = "untried",
                                        [HYWAIT_DRIVER_SPINS] = "spins",
                                        [HYWAIT_DRIVER_SLEEPS] = "sleeps"};
    const struct hywait__queue_facts *facts = &record->wait.queue;
    size_t slot = (uint32_t)record->queue % HYWAIT__DESCRIBED_QUEUES;
    if (json->described[slot].queue == record->queue &&
        json->described[slot].until_ns > record->to_ns)
        return;
    json->described[slot].queue = record->queue;
    json->described[slot].until_ns = record->to_ns + DESCRIPTION_LIFE_NS;

    char name[32] = "unattached queues";
    if (record->queue != HYWAIT__UNATTACHED)
        snprintf(name, sizeof name, "queue %" PRId32, record->queue);
    fprintf(json->out,
            ",\n{\"name\":\"thread_name\",\"ph\":\"M\",\"pid\":%d,\"tid\":%" PRId64
            ",\"args\":{\"name\":\"%s\"}}",
            json->process, track_of(record), name);
    open_on_queue(json, "queue", record, record->to_ns);
    add_text(json, "policy", facts->policy);
    add_flag(json, "in_order", facts->in_order);
    add_text(json, "driver_wait", waits[facts->driver_wait]);
    add_flag(json, "prompt_callbacks", facts->prompt_callbacks);
    add_flag(json, "pollable", facts->pollable);
    add_integer(json, "marker_ns", facts->marker_ns);
    close_event(json);
}

static void write_wait(const struct hywait__json *json, const struct hywait__record *record)
{
    const struct hywait__wait_record *wait = &record->wait;
    bool final = wait->status <= 0;
    if (wait->native_ns) {
        open_event(json, "hand-over", record->thread, record->queue,
                   wait->closed_ns - wait->native_ns, &wait->closed_ns);
        close_event(json);
    }
    if (final) {
        open_on_queue(json, "completion", record, wait->final_ns);
        add_text(json, "work", wait->name);
        add_integer(json, "status", wait->status);
        close_event(json);
    }
    open_event(json, "wait", track_of(record), record->queue, record->from_ns, &record->to_ns);
    add_text(json, "work", wait->name);
    add_integer(json, "command", (int64_t)wait->command);
    add_integer(json, "status", wait->status);
    if (wait->pending_ns)
        add_integer(json, "pending_ns", hywait__max(wait->pending_ns - record->from_ns, 0));
    if (final)
        add_integer(json, "final_ns", hywait__max(wait->final_ns - record->from_ns, 0));
    if (wait->closed_ns)
        add_integer(json, "closed_ns", hywait__max(wait->closed_ns - record->from_ns, 0));
    add_integer(json, "cpu_ns", wait->cpu_ns);
    add_integer(json, "wakeups", wait->wakeups);
    add_flag(json, "whole_queue", wait->whole_queue);
    add_flag(json, "notified", wait->notified);
    close_event(json);
}

void hywait__json_head(struct hywait__json *json)
{
    fprintf(json->out,
            "{\"displayTimeUnit\":\"ns\",\"otherData\":{\"format\":\"" HYWAIT__TRACE_FORMAT
            "\",\"version\":%d},\"traceEvents\":[\n"
            "{\"name\":\"process_name\",\"ph\":\"M\",\"pid\":%d,\"args\":{\"name\":",
            HYWAIT_TRACE_VERSION, json->process);
    write_string(json->out, program_invocation_short_name);
    close_event(json);
}

void hywait__json_record(struct hywait__json *json, const struct hywait__record *record)
{
    if (record->from_ns < json->origin_ns)
        return;
    switch (record->kind) {
    case HYWAIT__RECORD_ENQUEUE:
        write_enqueue(json, record);
        break;
    case HYWAIT__RECORD_ESTIMATE:
        write_estimate(json, record);
        break;
    case HYWAIT__RECORD_SLEEP:
    case HYWAIT__RECORD_PROBE:
        write_sleep(json, record);
        break;
    case HYWAIT__RECORD_SPIN:
        open_on_thread(json, "spin", record);
        close_event(json);
        break;
    case HYWAIT__RECORD_WARM_UP:
        open_on_queue(json, "rehearsal", record, record->from_ns);
        add_integer(json, "cold_ns", record->cold_ns);
        close_event(json);
        break;
    case HYWAIT__RECORD_WAIT:
        describe_queue(json, record);
        write_wait(json, record);
        break;
    }
}

void hywait__json_foot(struct hywait__json *json, uint64_t dropped, bool complete)
{
    fprintf(json->out, "\n],\"metadata\":{\"dropped\":%" PRIu64, dropped);
    add_flag(json, "complete", complete);
    add_integer(json, "shallow_ns", HYWAIT__SHALLOW_NS);
    fputs(",\"sleep_costs\":[", json->out);
    for (int64_t ns = SHORTEST_LISTED_SLEEP_NS; ns <= LONGEST_LISTED_SLEEP_NS; ns *= 2) {
        struct hywait_sleep_cost cost = hywait__sleep_cost((double)ns, 0);
        fprintf(json->out,
                "%s{\"sleep_ns\":%" PRId64
                ",\"cpu_ns\":%.0f,\"overshoot_ns\":%.0f,\"spread_ns\":%.0f,\"cold_ns\":%.0f}",
                ns == SHORTEST_LISTED_SLEEP_NS ? "" : ",", ns, cost.cpu_ns, cost.overshoot_ns,
                cost.spread_ns, cost.cold_ns);
    }
    fputs("]}}\n", json->out);
}
