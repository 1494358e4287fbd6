#include "engine/model/predictor.h"

#include <math.h>
#include <string.h>

enum {
    CONSTANT,
    LAST_DURATION,
    FIRST_FEATURE /* A line through each. */
};

#define LEAST_MISSES 2
#define SHORTEST_NS 1000.0F
/* Misses closer than this cost a waiter the same. */
#define RESOLUTION_NS 2000.0F
#define RESOLUTION_SHARE 0.0005F
/* In nats. A step in a steady duration gives about 4 at once; chance seldom adds up to this. */
#define DECISIVE 3.5F
#define RANGE_MARGIN 0.25F /* A line is trusted this share of its range beyond either end. */
#define HANDICAP 0.25F     /* In nats a sample, for all but the constant. */

struct line {
    float intercept_ns;
    float slope;
};

/* Least squares, by relative error. Returns false if the feature has never varied. */
static bool fit(const struct hywait__model *model, const float *feature, struct line *line)
{
    if (memcmp(feature, feature + 1, (model->count - 1) * sizeof *feature) == 0)
        return false;
    double weights = 0, x = 0, y = 0, xx = 0, xy = 0;
    for (unsigned i = 0; i < model->count; i++) {
        double duration_ns = model->duration_ns[i];
        double weight = 1 / (duration_ns * duration_ns);
        double offset = feature[i] - feature[0];
        weights += weight;
        x += weight * offset;
        y += weight * duration_ns;
        xx += weight * offset * offset;
        xy += weight * offset * duration_ns;
    }
    double variance = xx - x * x / weights;
    if (!(variance > 0))
        return false;
    double slope = (xy - x * y / weights) / variance;
    *line = (struct line){(float)((y - slope * x) / weights - slope * feature[0]), (float)slope};
    return isfinite(line->intercept_ns) && isfinite(line->slope);
}

static float on_line(struct line line, float feature)
{
    return fmaxf(line.intercept_ns + line.slope * feature, SHORTEST_NS);
}

static float within_range(const struct hywait__model *model, unsigned feature, float value)
{
    float least = model->features[feature][0], most = least;
    for (unsigned i = 1; i < model->count; i++) {
        float seen = model->features[feature][i];
        least = seen < least ? seen : least;
        most = seen > most ? seen : most;
    }
    float margin = RANGE_MARGIN * (most - least);
    return fminf(fmaxf(value, least - margin), most + margin);
}

bool hywait__extrapolates(const struct hywait__model *model, const float *features)
{
    unsigned feature = model->predictor - FIRST_FEATURE;
    return model->predictor >= FIRST_FEATURE &&
           within_range(model, feature, features[feature]) != features[feature];
}

bool hywait__drop_outliers(const struct hywait__model *model, float duration_ns, float *features)
{
    bool changed = false;
    for (unsigned i = 0; i < HYWAIT__FEATURES && model->count >= HYWAIT__MATURE; i++) {
        struct line line;
        float held = features[i] == model->features[i][0] ? features[i]
                                                          : within_range(model, i, features[i]);
        if (held == features[i] || !fit(model, model->features[i], &line))
            continue;
        float far_ns = line.intercept_ns + line.slope * features[i];
        if (fabsf(far_ns - duration_ns) > duration_ns + fabsf(on_line(line, held) - duration_ns)) {
            features[i] = model->features[i][0];
            changed = true;
        }
    }
    return changed;
}

/*
 * Puts the guess at the next duration in guesses[0], and at sample i in guesses[i + 1]. Returns how
 * many samples have one.
 */
static unsigned guess_all(const struct hywait__model *model, unsigned predictor,
                          const float *features, float *guesses)
{
    unsigned count = model->count;
    if (predictor == CONSTANT) {
        for (unsigned i = 0; i <= count; i++)
            guesses[i] = SHORTEST_NS;
        return count;
    }
    if (predictor == LAST_DURATION) {
        memcpy(guesses, model->duration_ns, count * sizeof *guesses);
        return count > LEAST_MISSES ? count - 1 : 0;
    }
    unsigned feature = predictor - FIRST_FEATURE;
    struct line line;
    if (count < LEAST_MISSES || !fit(model, model->features[feature], &line))
        return 0;
    /* Too short a guess only costs polls, so the line may be followed further downwards. */
    guesses[0] = fminf(on_line(line, features[feature]),
                       on_line(line, within_range(model, feature, features[feature])));
    for (unsigned i = 0; i < count; i++)
        guesses[i + 1] = on_line(line, model->features[feature][i]);
    return count;
}

/* The same for the chosen predictor, with the constant standing in while that has no guess. */
static unsigned guess_chosen(const struct hywait__model *model, const float *features,
                             float *guesses)
{
    unsigned count = guess_all(model, model->predictor, features, guesses);
    return count ? count : guess_all(model, CONSTANT, features, guesses);
}

float hywait__guess(const struct hywait__model *model, const float *features)
{
    float guesses[HYWAIT__SAMPLES + 1] = {SHORTEST_NS};
    if (model->predictor != CONSTANT)
        guess_chosen(model, features, guesses);
    return guesses[0];
}

unsigned hywait__misses(const struct hywait__model *model, float *ratios)
{
    static const float any_features[HYWAIT__FEATURES];
    float guesses[HYWAIT__SAMPLES + 1];
    unsigned count = guess_chosen(model, any_features, guesses);
    for (unsigned i = 0; i < count; i++)
        ratios[i] = model->duration_ns[i] / guesses[i + 1];
    return count;
}

/* The logarithm of the forecast's density around the duration; NAN with no guess. */
static float score(const struct hywait__model *model, unsigned predictor, float duration_ns,
                   const float *features)
{
    float guesses[HYWAIT__SAMPLES + 1];
    unsigned count = guess_all(model, predictor, features, guesses);
    if (count == 0)
        return NAN;
    float resolution_ns = RESOLUTION_NS + RESOLUTION_SHARE * duration_ns;
    float closeness[HYWAIT__SAMPLES];
    for (unsigned i = 0; i < count; i++) {
        float miss = model->duration_ns[i] * guesses[0] - duration_ns * guesses[i + 1];
        closeness[i] = guesses[i + 1] / (fabsf(miss) + resolution_ns * guesses[i + 1]);
    }
    float density = 0;
    for (unsigned i = 0; i < count; i++)
        density += closeness[i];
    return logf(density / (float)count) - (predictor == CONSTANT ? 0 : HANDICAP);
}

bool hywait__judge_predictors(struct hywait__model *model, float duration_ns, const float *features)
{
    unsigned winner = model->predictor;
    float held = score(model, winner, duration_ns, features);
    float most = DECISIVE;
    for (unsigned rival = 0; rival < HYWAIT__PREDICTORS && !isnan(held); rival++) {
        if (rival == model->predictor)
            continue;
        /* fmaxf turns the NAN of a rival without a guess into 0. */
        float lead = score(model, rival, duration_ns, features) - held;
        model->evidence[rival] = fmaxf(model->evidence[rival] + lead, 0);
        if (model->evidence[rival] > most) {
            most = model->evidence[rival];
            winner = rival;
        }
    }
    winner = isnan(held) ? CONSTANT : winner;
    if (winner == model->predictor)
        return false;
    model->predictor = winner;
    memset(model->evidence, 0, sizeof model->evidence);
    return true;
}
