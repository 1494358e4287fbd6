#include "engine/model/shape.h"

#include <math.h>

#define NEIGHBOURS 3
#define WIDEST 0.1F     /* A lone sample stands for this share of its value either way, */
#define NARROWEST 1e-5F /* and any sample for at least this. */
#define YOUNG_WIDTH 0.005F
#define PIECES 12
#define HEDGE_PIECES 4
#define HEDGE_QUANTILES (HEDGE_PIECES + 2)
#define HEDGE_RATIO 4
#define HEDGE_OVERRUN 0.03F

static void sort(float *samples, unsigned count)
{
    for (unsigned i = 1; i < count; i++) {
        float sample = samples[i];
        unsigned place = i;
        for (; place > 0 && samples[place - 1] > sample; place--)
            samples[place] = samples[place - 1];
        samples[place] = sample;
    }
}

/* How far a sample reaches: as far as its neighbours lie, on the side where they are closer. */
static float reach_of(const float *samples, unsigned count, unsigned i)
{
    float reach = fmaxf(WIDEST * samples[i],
                        count < PIECES ? 0 : samples[count * 3 / 4] - samples[count / 4]);
    reach = fminf(reach, samples[i] / 2);
    if (count < 2 * NEIGHBOURS)
        reach = fminf(reach, samples[count - 1] - samples[0] +
                                 YOUNG_WIDTH * samples[i] / (float)(count * count));
    if (i >= NEIGHBOURS)
        reach = fminf(reach, samples[i] - samples[i - NEIGHBOURS]);
    if (i + NEIGHBOURS < count)
        reach = fminf(reach, samples[i + NEIGHBOURS] - samples[i]);
    return fmaxf(reach, NARROWEST * samples[i]);
}

static void add_quantile(struct hywait_forecast *shape, float at, float done)
{
    shape->at_ns[shape->count] = at;
    shape->done[shape->count++] = done;
}

void hywait__shape_samples(float *samples, unsigned count, float least_overrun,
                           struct hywait_forecast *shape)
{
    sort(samples, count);
    float weight = 1 / ((float)count + 0.5F); /* The rest is the chance of being overdue. */
    unsigned piece_size = count / PIECES + 1;
    unsigned in_piece = 0;
    float reach = reach_of(samples, count, 0);
    shape->count = 0;
    add_quantile(shape, samples[0] - reach, 0);
    for (unsigned i = 1; i < count; i++) {
        float next_reach = reach_of(samples, count, i);
        float gap_from = samples[i - 1] + reach + least_overrun;
        float gap_to = samples[i] - next_reach;
        unsigned still_needed = (count - i) / piece_size + 2 + HEDGE_QUANTILES;
        if (gap_from < gap_to && shape->count + 2 + still_needed <= HYWAIT_MAX_QUANTILES) {
            add_quantile(shape, gap_from, (float)i * weight);
            add_quantile(shape, gap_to, (float)i * weight);
            in_piece = 0;
        } else if (++in_piece == piece_size) {
            add_quantile(shape, (samples[i - 1] + samples[i]) / 2, (float)i * weight);
            in_piece = 0;
        }
        reach = next_reach;
    }
    add_quantile(shape, samples[count - 1] + reach, (float)count * weight);
}

static void insert_quantile(struct hywait_forecast *shape, float at)
{
    float done = (float)hywait_forecast_done(shape, at);
    size_t place = shape->count++;
    for (; place > 0 && shape->at_ns[place - 1] > at; place--) {
        shape->at_ns[place] = shape->at_ns[place - 1];
        shape->done[place] = shape->done[place - 1];
    }
    shape->at_ns[place] = at;
    shape->done[place] = done;
}

/* Work that has ended long before a poll is as likely to have taken a tenth of that time as half.
 */
void hywait__shape_hedge(struct hywait_forecast *shape, float from, float to, float share)
{
    struct hywait_forecast hedge = {0};
    unsigned pieces = 1;
    float edge = to;
    for (; pieces < HEDGE_PIECES && edge > 2 * HEDGE_RATIO * from; pieces++)
        edge /= HEDGE_RATIO;
    add_quantile(&hedge, from, 0);
    for (unsigned i = 1; i <= pieces; i++, edge *= HEDGE_RATIO)
        add_quantile(&hedge, edge, (1 - HEDGE_OVERRUN) * (float)i / (float)pieces);
    /* Nor is the new duration exact. Without this, an overrun would sleep on towards the old one.
     */
    float old = (float)hywait_forecast_time(shape, 0.5);
    if (old > 2 * to)
        add_quantile(&hedge, 2 * to, 1);
    else
        hedge.done[pieces] = 1;
    for (size_t i = 0; i < hedge.count; i++)
        insert_quantile(shape, hedge.at_ns[i]);
    for (size_t i = 0; i < shape->count; i++)
        shape->done[i] = (1 - share) * shape->done[i] +
                         share * (float)hywait_forecast_done(&hedge, shape->at_ns[i]);
}
