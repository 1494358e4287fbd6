/* The words of HYWAIT_SIMGPU. */
#include "tools/simgpu/driver.h"

#include <ctype.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct word {
    const char *name;
    size_t field;
    unsigned value; /* For a word that takes a number, the largest allowed. */
    bool takes_number;
};

#define FIELD(name) offsetof(struct sim_quirks, name)
static const struct word words[] = {
    {"spin-wait", FIELD(sleep_wait), 0, false},
    {"sleep-wait", FIELD(sleep_wait), 1, false},
    {"late-callbacks", FIELD(prompt_callbacks), 0, false},
    {"prompt-callbacks", FIELD(prompt_callbacks), 1, false},
    {"lazy", FIELD(lazy), 1, false},
    {"batch", FIELD(batch), 1, false},
    {"status-in-wait", FIELD(status_in_wait), 1, false},
    {"blocking-query", FIELD(blocking_query), 1, false},
    {"publish-in-wait", FIELD(publish_in_wait), 1, false},
    {"spin-enqueue", FIELD(spin_enqueue), 1, false},
    {"spin-release", FIELD(spin_release), 1, false},
    {"mute-failures", FIELD(mute_failures), 1, false},
    {"shared-device", FIELD(shared_device), 1, false},
    {"coarse-timers", FIELD(coarse_timers), 1, false},
    {"cpu-device", FIELD(cpu_device), 1, false},
    {"ordered-callbacks", FIELD(ordered_callbacks), 1, false},
    {"blocking-flush", FIELD(blocking_flush), 1, false},
    {"sticky-failure", FIELD(sticky_failure), 1, false},
    {"running-query", FIELD(running_query), 1, false},
    {"events-drop-queue", FIELD(events_drop_queue), 1, false},
    {"flush-drains", FIELD(flush_drains), 1, false},
    {"queue-depth", FIELD(queue_depth), 1000000000, true},
    {"fail-every", FIELD(fail_every), 1000000000, true},
    {"devices", FIELD(devices), SIMGPU_MAX_DEVICES, true},
};

static _Thread_local char complaint[1024];

static unsigned *field_of(struct sim_quirks *quirks, const struct word *word)
{
    return (unsigned *)((char *)quirks + word->field);
}

static const char *unknown_word(const char *item)
{
    int used = snprintf(complaint, sizeof complaint, "unknown quirk \"%.64s\"; choose from", item);
    for (size_t i = 0; i < SIM_COUNT(words); i++)
        used += snprintf(complaint + used, sizeof complaint - (size_t)used, "%s %s%s", i ? "," : "",
                         words[i].name, words[i].takes_number ? "=N" : "");
    return complaint;
}

static const char *apply_number(struct sim_quirks *quirks, const struct word *word,
                                const char *text)
{
    char *end = NULL;
    long number = strtol(text, &end, 10);
    if (*end || number < 1 || number > (long)word->value) {
        snprintf(complaint, sizeof complaint, "%s needs a number from 1 to %u, not \"%.64s\"",
                 word->name, word->value, text);
        return complaint;
    }
    *field_of(quirks, word) = (unsigned)number;
    return NULL;
}

static const char *apply(struct sim_quirks *quirks, const char *item)
{
    size_t length = strcspn(item, "=");
    for (const struct word *word = words; word < words + SIM_COUNT(words); word++) {
        if (strlen(word->name) != length || strncmp(word->name, item, length) != 0)
            continue;
        if (word->takes_number)
            return apply_number(quirks, word, item[length] ? item + length + 1 : "");
        if (item[length])
            break;
        *field_of(quirks, word) = word->value;
        return NULL;
    }
    return unknown_word(item);
}

/* A copy in lower case, without spaces, that is safe to quote on a terminal. */
static char *tidy(const char *list)
{
    char *copy = sim_allocate(strlen(list) + 1);
    char *end = copy;
    for (const unsigned char *c = (const unsigned char *)list; *c; c++)
        if (!isspace(*c))
            *end++ = (char)(*c < ' ' || *c > '~' ? '?' : tolower(*c));
    return copy;
}

const char *sim_set_quirks(const char *list)
{
    struct sim_quirks quirks = {.devices = 1};
    const char *fault = NULL;
    char *copy = tidy(list ? list : "");
    char *rest = NULL;
    for (char *item = strtok_r(copy, ",", &rest); item && !fault; item = strtok_r(NULL, ",", &rest))
        fault = apply(&quirks, item);
    free(copy);
    if (fault)
        return fault;
    quirks.lazy |= quirks.batch; /* Only a flush can say where a batch ends. */
    quirks.prompt_callbacks |= quirks.ordered_callbacks;
    quirks.sleep_wait &= !quirks.cpu_device;
    sim.quirks = quirks;
    sim.host.timer_tick_ns = quirks.coarse_timers ? HYWAIT__MS : 0;
    return NULL;
}

void sim_describe_quirks(char *text, size_t size)
{
    size_t used = 0;
    for (const struct word *word = words; word < words + SIM_COUNT(words) && used < size; word++)
        if (!word->takes_number && *field_of(&sim.quirks, word) == word->value)
            used += (size_t)snprintf(text + used, size - used, "%s%s", used ? "," : "", word->name);
}
