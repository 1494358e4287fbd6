#include "engine/model/estimator.h"

#include <math.h>
#include <string.h>

#define WAYS 8
/* A variant borrows its family's forecast until it has this many samples of its own. */
#define ENOUGH_SAMPLES 3
#define ANYTHING 1 /* The key for kernels that have never been seen. */
#define PRIOR_SURPRISE 0.25F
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

float hywait__estimate(struct hywait__estimator *estimator, const struct hywait__job *job,
                       struct hywait_forecast *forecast)
{
    const struct hywait__model *variant = find(estimator, job->variant);
    const struct hywait__model *model = variant;
    if (!variant || variant->count < ENOUGH_SAMPLES) {
        const struct hywait__model *family = find(estimator, job->family);
        if (family && (!variant || family->miss_rate < RELIABLE_FAMILY))
            model = family;
    }
    const struct hywait__model *prior = model ? NULL : find(estimator, ANYTHING);
    if (prior && prior->count >= HYWAIT__MATURE)
        model = prior;
    if (!model) {
        forecast->count = 0;
        forecast->surprise = 1;
        forecast->confirmed = false;
        forecast->poll_at_ns = 0;
        return 0;
    }
    hywait__model_forecast(model, job->features, forecast);
    if (model->drops != estimator->drops)
        forecast->surprise = 1;
    if (model != variant)
        forecast->surprise =
            fmaxf(forecast->surprise, model == prior ? PRIOR_SURPRISE : model->miss_rate);
    return model == prior ? 0 : model->final_call_ns;
}

int64_t hywait__expected_ns(struct hywait__estimator *estimator, const struct hywait__job *job)
{
    struct hywait_forecast forecast;
    hywait__estimate(estimator, job, &forecast);
    return forecast.surprise < HYWAIT__DOUBTFUL ? (int64_t)hywait_forecast_time(&forecast, 0.5) : 0;
}

/* A coarser model learns only what the finer has never seen, and so is judged on that. */
void hywait__estimator_update(struct hywait__estimator *estimator, const struct hywait__job *job,
                              const struct hywait__sample *sample)
{
    const uint64_t keys[] = {job->variant, job->family, ANYTHING};
    bool is_new = true;
    for (size_t i = 0; is_new && i < sizeof keys / sizeof *keys; i++) {
        struct hywait__model *model = find(estimator, keys[i]);
        is_new = !model;
        model = model ? model : add(estimator, keys[i]);
        hywait__model_update(model, sample);
        estimator->drops += i == 0 && model->surprises == 2 && model->count > 2 &&
                            fmaxf(model->duration_ns[0], model->duration_ns[1]) <
                                HYWAIT__FALL * model->duration_ns[2];
        model->drops = estimator->drops;
    }
}
