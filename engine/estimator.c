#include "engine/estimator.h"

#include <math.h>
#include <string.h>

#define WAYS 8
/* A variant borrows its family's forecast until it has this many samples of its own. */
#define WEANED 3
#define RELIABLE_FAMILY 0.05F

static struct hywait__slot *set_of(struct hywait__estimator *estimator, uint64_t key)
{
    return &estimator->slots[(hywait__mix(key, 0) >> 8) % (HYWAIT__MODELS / WAYS) * WAYS];
}

static struct hywait__model *find(struct hywait__estimator *estimator, uint64_t key)
{
    struct hywait__slot *set = set_of(estimator, key);
    for (struct hywait__slot *slot = set; slot < set + WAYS; slot++) {
        if (slot->key == key && slot->used) {
            slot->used = ++estimator->clock | 1;
            slot->reused = true;
            return &estimator->models[slot - estimator->slots];
        }
    }
    return NULL;
}

/* Work that was seen only once gives way first, so a flood of it displaces little. */
static uint64_t staleness(const struct hywait__estimator *estimator,
                          const struct hywait__slot *slot)
{
    uint64_t age = (uint32_t)(estimator->clock + 1 - slot->used);
    return !slot->used ? UINT64_MAX : slot->reused ? age : 16 * age;
}

static struct hywait__model *add(struct hywait__estimator *estimator, uint64_t key)
{
    struct hywait__slot *set = set_of(estimator, key);
    struct hywait__slot *victim = set;
    for (struct hywait__slot *slot = set + 1; slot < set + WAYS; slot++)
        if (staleness(estimator, slot) > staleness(estimator, victim))
            victim = slot;
    *victim = (struct hywait__slot){.key = key, .used = ++estimator->clock | 1};
    return memset(&estimator->models[victim - estimator->slots], 0, sizeof *estimator->models);
}

static void learn_into(struct hywait__estimator *estimator, uint64_t key,
                       struct hywait__model *model)
{
    const struct hywait__lesson *lesson = &estimator->lesson;
    model = model ? model : add(estimator, key);
    /* Follows the least of them: a cold or preempted call says little about the next. */
    if (lesson->closing_ns >= 0)
        model->closing_ns = model->closing_ns > 0
                                ? fminf(lesson->closing_ns, 1.25F * model->closing_ns)
                                : lesson->closing_ns;
    hywait__model_learn(model, &lesson->seen);
}

static void catch_up(struct hywait__estimator *estimator)
{
    if (!estimator->has_lesson)
        return;
    estimator->has_lesson = false;
    struct hywait__model *variant = find(estimator, estimator->lesson.variant);
    /* A family learns from new variants only, so its record is that of predicting them. */
    bool is_new = !variant;
    learn_into(estimator, estimator->lesson.variant, variant);
    if (is_new)
        learn_into(estimator, estimator->lesson.family, find(estimator, estimator->lesson.family));
}

float hywait__estimate(struct hywait__estimator *estimator, const struct hywait__job *job,
                       struct hywait_forecast *forecast)
{
    catch_up(estimator);
    const struct hywait__model *variant = find(estimator, job->variant);
    const struct hywait__model *model = variant;
    if (!variant || variant->count < WEANED) {
        const struct hywait__model *family = find(estimator, job->family);
        if (family && (!variant || family->miss_rate < RELIABLE_FAMILY))
            model = family;
    }
    if (!model) {
        forecast->count = 0;
        forecast->surprise = 1;
        forecast->probe_ns = 0;
        return 0;
    }
    hywait__model_forecast(model, job->features, forecast);
    if (model != variant)
        forecast->surprise = fmaxf(forecast->surprise, model->miss_rate);
    return model->closing_ns;
}

int64_t hywait__expected_ns(struct hywait__estimator *estimator, const struct hywait__job *job)
{
    struct hywait_forecast forecast;
    hywait__estimate(estimator, job, &forecast);
    return forecast.surprise < 0.2F ? (int64_t)hywait_forecast_time(&forecast, 0.5) : 0;
}

void hywait__teach(struct hywait__estimator *estimator, const struct hywait__lesson *lesson)
{
    catch_up(estimator);
    estimator->lesson = *lesson;
    estimator->has_lesson = true;
}
