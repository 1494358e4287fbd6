#include "engine/model/model.h"

#include "engine/model/predictor.h"
#include "engine/model/shape.h"

#include <math.h>
#include <string.h>

#define SHORTEST_NS 100.0F
/* A duration is a surprise if the forecast gave its surroundings less than this chance. */
#define SURPRISING 0.06
#define SURROUNDINGS 0.02F
#define SURROUNDINGS_NS 10e3F
#define OVERRUN_NS 4e3F /* A little more than the H100 host's noise. */
/* An end in a wide interval that had less than this chance is searched for. */
#define UNEXPLAINED 0.15
#define SEARCHES 6   /* Waits. */
#define SHAPE_LIFE 4 /* Samples. */
/* So many waits in a row, or waits of this much time, may end with no poll just before the end. */
#define MOST_UNCONFIRMED 8
#define LONGEST_UNCONFIRMED_NS 4e6F
#define EXTRAPOLATED_SURPRISE 0.25F
/* Polls narrow a run's interval to this share, or this width, or a third of a short duration. */
#define VAGUE_SHARE 0.01F
#define VAGUE_NS 100e3F

static double chance_of(const struct hywait__model *model, const struct hywait__sample *seen)
{
    float guess_ns = hywait__guess(model, seen->features);
    return hywait_forecast_done(&model->shape, seen->complete_ns / guess_ns) -
           hywait_forecast_done(&model->shape, seen->pending_ns / guess_ns);
}

/* One such outlier is enough to keep short work from being left to the driver. */
static bool has_far_tail(const struct hywait__model *model, const struct hywait__sample *seen)
{
    double longest_ns =
        hywait__guess(model, seen->features) * hywait_forecast_time(&model->shape, 1);
    return seen->complete_ns < VAGUE_NS && longest_ns > 2 * seen->complete_ns;
}

static bool is_surprise(const struct hywait__model *model, const struct hywait__sample *seen)
{
    float guess_ns = hywait__guess(model, seen->features);
    float slack_ns = SURROUNDINGS * seen->complete_ns + SURROUNDINGS_NS;
    /* An early poll that found the work complete is excused only by the forecast's width. */
    bool early = seen->complete_ns - seen->pending_ns > 2 * slack_ns;
    double width =
        hywait_forecast_time(&model->shape, 0.2) - hywait_forecast_time(&model->shape, 0.04);
    double to = hywait_forecast_done(
        &model->shape,
        seen->complete_ns / guess_ns +
            (early ? fmin(2 * width, 0.1 * seen->complete_ns / guess_ns) : slack_ns / guess_ns));
    double from = hywait_forecast_done(&model->shape, (seen->pending_ns - slack_ns) / guess_ns);
    /* A new duration that lasts stays a surprise until it is pinned down and in the samples. */
    bool vague = seen->complete_ns - seen->pending_ns > slack_ns / 4;
    if (model->surprises && model->run > 1 && (vague || to - from < 0.3))
        return true;
    if (model->surprises > 1 &&
        seen->complete_ns < HYWAIT__FALL * guess_ns * hywait_forecast_time(&model->shape, 0.5))
        return true;
    return to - from < SURPRISING;
}

/* While intervals overlap, take them to be of one duration, and hold their samples to that. */
static void extend_run(struct hywait__model *model, const struct hywait__sample *seen)
{
    float from_ns = fmaxf(model->run_from_ns, seen->pending_ns);
    float to_ns = fminf(model->run_to_ns, seen->complete_ns);
    if (model->run == 0 || from_ns > to_ns + SURROUNDINGS_NS + SURROUNDINGS / 10 * to_ns) {
        model->run = 1;
    } else if (model->run < HYWAIT__SAMPLES) {
        model->run++;
    }
    bool overlaps = model->run > 1 && from_ns <= to_ns;
    model->run_from_ns = overlaps ? from_ns : seen->pending_ns;
    model->run_to_ns = overlaps ? to_ns : seen->complete_ns;
    model->overlapping = overlaps ? model->overlapping + 1 : 1;
}

static void hold_to_run(struct hywait__model *model)
{
    float width_ns = model->run_to_ns - model->run_from_ns;
    for (unsigned i = 0; i < model->overlapping && i < model->count; i++) {
        float *duration_ns = &model->duration_ns[i];
        if (*duration_ns < model->run_from_ns || *duration_ns > model->run_to_ns) {
            float place = ((float)(i % 4) + 0.5F) / 4;
            *duration_ns = fmaxf(model->run_from_ns + place * width_ns, SHORTEST_NS);
            model->shape_age = SHAPE_LIFE;
        }
    }
}

static void push(float *newest_first, float value)
{
    memmove(newest_first + 1, newest_first, (HYWAIT__SAMPLES - 1) * sizeof value);
    newest_first[0] = value;
}

static void add_sample(struct hywait__model *model, const struct hywait__sample *seen)
{
    float duration_ns = fmaxf(seen->drawn_ns, SHORTEST_NS);
    float features[HYWAIT__FEATURES];
    memcpy(features, seen->features, sizeof features);
    bool is_outlier = hywait__drop_outliers(model, duration_ns, features);
    /* Judging is most of the cost of learning, so in quiet times it is done less often. */
    bool judges = model->surprises || model->shape_age == 0 || model->predictor;
    if (model->count && judges && !is_outlier &&
        hywait__judge_predictors(model, duration_ns, features))
        model->shape_age = SHAPE_LIFE;
    push(model->duration_ns, duration_ns);
    for (unsigned i = 0; i < HYWAIT__FEATURES; i++)
        push(model->features[i], features[i]);
    model->count += model->count < HYWAIT__SAMPLES;
    model->shape_age++;
    /* A first launch also loads its kernel and sets things up, so it is like no other. */
    if (model->count == HYWAIT__MATURE && !model->dropped_first) {
        model->dropped_first = true;
        model->count--;
    }
}

void hywait__model_update(struct hywait__model *model, const struct hywait__sample *seen)
{
    if (seen->final_call_ns >= 0)
        model->final_call_ns = seen->final_call_ns;
    bool confirmed = seen->pending_ns > 0.9F * seen->drawn_ns;
    model->unconfirmed = confirmed ? 0 : model->unconfirmed + 1;
    double chance = model->count ? chance_of(model, seen) : 1;
    model->searches -= model->searches > 0;
    if (chance < UNEXPLAINED && seen->pending_ns < 0.6F * seen->complete_ns - VAGUE_NS) {
        model->unexplained_ns = (seen->pending_ns + seen->complete_ns) / 2;
        model->searches = SEARCHES;
    }
    /* An interval that holds nearly all of the forecast adds nothing, but to age out an outlier. */
    if (model->count >= HYWAIT__MATURE && chance > 0.9 && !has_far_tail(model, seen)) {
        model->surprises = 0;
        model->miss_rate /= confirmed ? 2 : 1;
        return;
    }
    extend_run(model, seen);
    bool surprise = model->count && is_surprise(model, seen);
    if (model->surprises == 1)
        model->flukes += ((model->run > 1 ? 0.0F : 1.0F) - model->flukes) / 2;
    model->surprises = surprise ? model->surprises + 1 : 0;
    model->miss_rate += ((surprise || !model->count ? 1.0F : 0.0F) - model->miss_rate) / 2;
    add_sample(model, seen);
    hold_to_run(model);

    if (surprise || model->shape_age >= SHAPE_LIFE || model->count < HYWAIT__SAMPLES / 4) {
        float ratios[HYWAIT__SAMPLES];
        hywait__shape_samples(ratios, hywait__misses(model, ratios),
                              OVERRUN_NS / hywait__guess(model, seen->features), &model->shape);
        model->shape_age = 0;
    }
}

/* Where a poll would tell most: inside a vague run, or just before an end that goes unconfirmed. */
static float telling_poll_ns(const struct hywait__model *model,
                             const struct hywait_forecast *forecast)
{
    float early_ns = (float)hywait_forecast_time(forecast, 0.1);
    if (model->unconfirmed >= MOST_UNCONFIRMED)
        return early_ns;
    float width_ns = model->run_to_ns - model->run_from_ns;
    bool steady = model->overlapping > 1 || model->count == 1;
    if (steady &&
        width_ns > fmaxf(VAGUE_SHARE * model->run_to_ns, fminf(VAGUE_NS, model->run_to_ns / 3)))
        return model->run_from_ns + width_ns / 2;
    if (model->searches)
        return model->unexplained_ns;
    return (float)model->unconfirmed * early_ns >= LONGEST_UNCONFIRMED_NS ? early_ns : 0;
}

void hywait__model_forecast(const struct hywait__model *model, const float *features,
                            struct hywait_forecast *forecast)
{
    float guess_ns = hywait__guess(model, features);
    forecast->count = model->shape.count;
    for (size_t i = 0; i < forecast->count; i++) {
        forecast->at_ns[i] = model->shape.at_ns[i] * guess_ns;
        forecast->done[i] = model->shape.done[i];
    }
    /* A surprise may be a fluke or a change: hedge, the more heavily the longer it has lasted. */
    if (model->surprises) {
        float slack_ns = SURROUNDINGS / 10 * model->run_to_ns + SHORTEST_NS;
        hywait__shape_hedge(forecast, fmaxf(model->run_from_ns - slack_ns, 0),
                            model->run_to_ns + slack_ns,
                            model->run > 1 ? 0.9F : 0.6F * (1 - model->flukes));
    }
    /* Each of the first few samples makes it ten times less likely that they mislead. */
    static const float youth[HYWAIT__MATURE + 1] = {1, 1e-1F, 1e-2F, 1e-3F, 1e-4F, 1e-5F, 1e-9F};
    forecast->surprise = youth[model->count < HYWAIT__MATURE ? model->count : HYWAIT__MATURE];
    if (hywait__extrapolates(model, features))
        forecast->surprise = fmaxf(forecast->surprise, EXTRAPOLATED_SURPRISE);
    forecast->confirmed = model->unconfirmed == 0;
    forecast->poll_at_ns = telling_poll_ns(model, forecast);
}
