#include "engine/model/estimator.h"

#include <math.h>
#include <string.h>

#define WAYS 8
/* A variant borrows its family's forecast until it has this many samples of its own. */
#define WEANED 3
#define ANYTHING 1 /* The key for kernels that have never been seen. */
#define STRANGER_SURPRISE 0.25F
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
    if (lesson->closing_ns >= 0)
        model->closing_ns = lesson->closing_ns;
    hywait__model_learn(model, &lesson->seen);
}

/* A coarser model learns only what the finer has never seen, and so is judged on that. */
static void catch_up(struct hywait__estimator *estimator)
{
    const uint64_t keys[] = {estimator->lesson.variant, estimator->lesson.family, ANYTHING};
    for (size_t i = 0; estimator->has_lesson && i < sizeof keys / sizeof *keys; i++) {
        struct hywait__model *model = find(estimator, keys[i]);
        learn_into(estimator, keys[i], model);
        estimator->has_lesson = !model && keys[i] != ANYTHING;
    }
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
    const struct hywait__model *stranger = model ? NULL : find(estimator, ANYTHING);
    if (stranger && stranger->count >= HYWAIT__MATURE)
        model = stranger;
    if (!model) {
        forecast->count = 0;
        forecast->surprise = 1;
        forecast->confirmed = false;
        forecast->probe_ns = 0;
        return 0;
    }
    hywait__model_forecast(model, job->features, forecast);
    if (model != variant)
        forecast->surprise =
            fmaxf(forecast->surprise, model == stranger ? STRANGER_SURPRISE : model->miss_rate);
    return model == stranger ? 0 : model->closing_ns;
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
