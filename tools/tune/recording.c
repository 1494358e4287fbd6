#include "tools/tune/recording.h"

#include <errno.h>
#include <error.h>
#include <limits.h>
#include <math.h>

#define MOST_NS 1e16 /* 115 days. Sums of a few such times cannot overflow. */
#define MOST_COUNTED 9e15

void tune_out_of_memory(void)
{
    error(0, ENOMEM, "cannot go on");
    exit(EXIT_FAILURE);
}

void *tune_allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        tune_out_of_memory();
    return memory;
}

/* An event being read. The first bad field is remembered, and reads as 0. */
struct fields {
    const json_t *event, *arguments;
    const char *bad;
};

static double number_in(struct fields *fields, const json_t *object, const char *key, double least,
                        double most)
{
    const json_t *value = json_object_get(object, key);
    double number = json_number_value(value);
    if (json_is_number(value) && number >= least && number <= most)
        return number;
    fields->bad = fields->bad ? fields->bad : key;
    return 0;
}

static int64_t microseconds(struct fields *fields, const char *key)
{
    return llround(1e3 * number_in(fields, fields->event, key, 0, MOST_NS / 1e3));
}

static int64_t amount(struct fields *fields, const char *key)
{
    return (int64_t)number_in(fields, fields->arguments, key, 0, MOST_COUNTED);
}

static bool has(const struct fields *fields, const char *key)
{
    return json_object_get(fields->arguments, key) != NULL;
}

static float measure(struct fields *fields, const char *key)
{
    double number = number_in(fields, fields->arguments, key, -INFINITY, INFINITY);
    return (float)fmin(fmax(number, -1e30), 1e30);
}

static bool flag(struct fields *fields, const char *key)
{
    const json_t *value = json_object_get(fields->arguments, key);
    if (!json_is_boolean(value) && !fields->bad)
        fields->bad = key;
    return json_is_true(value);
}

static const char *text(struct fields *fields, const char *key)
{
    const char *value = json_string_value(json_object_get(fields->arguments, key));
    if (!value && !fields->bad)
        fields->bad = key;
    return value ? value : "";
}

static void init_array(UT_array *array, size_t item_size)
{
    const UT_icd plain = {.sz = item_size};
    utarray_init(array, &plain);
}

static void append(UT_array *array, const void *item)
{
    utarray_push_back(array, item);
}

static struct recorded_queue *queue_of(struct recording *recording, struct fields *fields)
{
    int number = (int)number_in(fields, fields->arguments, "queue", -1, INT_MAX);
    struct recorded_queue *queue;
    HASH_FIND_INT(recording->queues, &number, queue);
    if (queue)
        return queue;
    queue = tune_allocate(1, sizeof *queue);
    *queue = (struct recorded_queue){
        .number = number, .policy = "unknown", .in_order = true, .pollable = true};
    init_array(&queue->commands, sizeof(struct recorded_command));
    init_array(&queue->waits, sizeof(struct recorded_wait));
    init_array(&queue->sleeps, sizeof(struct recorded_sleep));
    init_array(&queue->warm_ups, sizeof(struct recorded_warm_up));
    init_array(&queue->setups_ns, sizeof(double));
    HASH_ADD_INT(recording->queues, number, queue);
    return queue;
}

static void add_facts(struct recording *recording, struct fields *fields)
{
    struct recorded_queue *queue = queue_of(recording, fields);
    const char *wait = text(fields, "driver_wait");
    queue->policy = hywait__intern(text(fields, "policy"));
    queue->in_order = flag(fields, "in_order");
    queue->latest.sleeps = strcmp(wait, "untried") == 0 ? 0 : strcmp(wait, "sleeps") == 0 ? 1 : -1;
    queue->latest.prompt_callbacks = flag(fields, "prompt_callbacks") ? 1 : -1;
    queue->latest.unpollable = flag(fields, "pollable") && strcmp(wait, "wakes-late") != 0 ? -1 : 1;
    queue->marker_ns = amount(fields, "marker_ns");
}

static void vote(struct recorded_queue *queue)
{
    queue->driver_sleeps = (queue->votes.sleeps += queue->latest.sleeps) > 0;
    queue->prompt_callbacks = (queue->votes.prompt_callbacks += queue->latest.prompt_callbacks) > 0;
    queue->pollable = (queue->votes.unpollable += queue->latest.unpollable) <= 0;
}

static void add_enqueue(struct recording *recording, struct fields *fields)
{
    struct recorded_command command = {.at_ns = microseconds(fields, "ts")};
    command.number = (uint64_t)amount(fields, "command");
    command.work.name = hywait__intern(text(fields, "work"));
    command.work.variant = (uint64_t)amount(fields, "variant");
    command.work.measures[0] = measure(fields, "size");
    command.work.measures[1] = measure(fields, "argument");
    command.work.is_kernel = flag(fields, "kernel");
    command.has_event = flag(fields, "event");
    append(&queue_of(recording, fields)->commands, &command);
}

static void add_estimate(struct recording *recording, struct fields *fields)
{
    double took_ns = (double)amount(fields, "took_ns");
    append(&queue_of(recording, fields)->setups_ns, &took_ns);
}

static int64_t moment(struct fields *fields, const char *key, int64_t began_ns,
                      int64_t otherwise_ns)
{
    return has(fields, key) ? began_ns + amount(fields, key) : otherwise_ns;
}

static void add_wait(struct recording *recording, struct fields *fields)
{
    struct recorded_wait wait = {.began_ns = microseconds(fields, "ts")};
    wait.returned_ns = wait.began_ns + microseconds(fields, "dur");
    wait.ended = has(fields, "final_ns");
    wait.final_ns = moment(fields, "final_ns", wait.began_ns, wait.returned_ns);
    wait.closed_ns = moment(fields, "closed_ns", wait.began_ns, wait.final_ns);
    wait.pending_ns = moment(fields, "pending_ns", wait.began_ns, 0);
    /* It was the end of the work that woke the waiter. */
    if (flag(fields, "notified") && wait.ended)
        wait.pending_ns = wait.final_ns;
    wait.command = (uint64_t)amount(fields, "command");
    wait.whole_queue = flag(fields, "whole_queue");
    struct recorded_queue *queue = queue_of(recording, fields);
    append(&queue->waits, &wait);
    vote(queue);
}

static struct recorded_sleep read_sleep(struct fields *fields)
{
    struct recorded_sleep sleep = {.from_ns = microseconds(fields, "ts")};
    sleep.to_ns = sleep.from_ns + microseconds(fields, "dur");
    sleep.asked_ns = amount(fields, "asked_ns");
    sleep.previous_ns = amount(fields, "previous_ns");
    sleep.cpu_ns = amount(fields, "cpu_ns");
    return sleep;
}

static void add_probe(struct recording *recording, struct fields *fields)
{
    struct recorded_sleep sleep = read_sleep(fields);
    append(&recording->sleeps, &sleep);
}

static void add_sleep(struct recording *recording, struct fields *fields)
{
    struct recorded_sleep sleep = read_sleep(fields);
    append(&recording->sleeps, &sleep);
    append(&queue_of(recording, fields)->sleeps, &sleep);
}

static void add_warm_up(struct recording *recording, struct fields *fields)
{
    struct recorded_warm_up warm_up = {.at_ns = microseconds(fields, "ts")};
    warm_up.cold_ns = amount(fields, "cold_ns");
    append(&queue_of(recording, fields)->warm_ups, &warm_up);
}

const char *recording_add(struct recording *recording, const json_t *event)
{
    static const struct {
        const char *name;
        void (*add)(struct recording *, struct fields *);
    } kinds[] = {{"sleep", add_sleep},       {"enqueue", add_enqueue}, {"estimate", add_estimate},
                 {"wait", add_wait},         {"queue", add_facts},     {"probe", add_probe},
                 {"rehearsal", add_warm_up}, {"spin", NULL},           {"hand-over", NULL},
                 {"completion", NULL},       {"thread_name", NULL},    {"process_name", NULL}};
    const char *name = json_string_value(json_object_get(event, "name"));
    struct fields fields = {event, json_object_get(event, "args"), name ? NULL : "name"};
    for (size_t i = 0; name && i < sizeof kinds / sizeof *kinds; i++) {
        if (strcmp(name, kinds[i].name) != 0)
            continue;
        if (kinds[i].add)
            kinds[i].add(recording, &fields);
        return fields.bad;
    }
    recording->unknown_events++;
    return fields.bad;
}

static int by_time(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static int by_command(const void *left, const void *right)
{
    const struct recorded_command *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

static int by_number(const struct recorded_queue *a, const struct recorded_queue *b)
{
    return (a->number > b->number) - (a->number < b->number);
}

static void sort(UT_array *array, int (*order)(const void *, const void *))
{
    if (utarray_len(array))
        utarray_sort(array, order);
}

void recording_sort(struct recording *recording)
{
    HASH_SORT(recording->queues, by_number);
    for (struct recorded_queue *queue = recording->queues; queue; queue = queue->hh.next) {
        sort(&queue->commands, by_command);
        sort(&queue->waits, by_time);
        sort(&queue->sleeps, by_time);
        sort(&queue->warm_ups, by_time);
    }
}

void recording_init(struct recording *recording)
{
    *recording = (struct recording){0};
    init_array(&recording->sleeps, sizeof(struct recorded_sleep));
}

void recording_free(struct recording *recording)
{
    struct recorded_queue *queue = recording->queues;
    HASH_CLEAR(hh, recording->queues);
    while (queue) {
        struct recorded_queue *next = queue->hh.next;
        utarray_done(&queue->commands);
        utarray_done(&queue->waits);
        utarray_done(&queue->sleeps);
        utarray_done(&queue->warm_ups);
        utarray_done(&queue->setups_ns);
        free(queue);
        queue = next;
    }
    utarray_done(&recording->sleeps);
}
