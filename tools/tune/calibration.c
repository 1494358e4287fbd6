#include "tools/tune/calibration.h"

#include <math.h>

#include "tools/tune/samples.h"

/* A trace cannot tell an enqueue from the program's work before it. An H100's takes 4 to 6 us. */
#define MOST_ENQUEUE_NS 6e3
#define MOST_CALL_NS 100e3
#define LONGEST_AWAKE_NS 30e3 /* A longer time between two sleeps held a spin. */
/* The guess at the cold curve is trusted to about this share, and is scaled within these bounds. */
#define GUESS_DEVIATION 0.5
#define LEAST_COLD_SCALE 0.1
#define MOST_COLD_SCALE 4.0
/* Each guess is off by about this share of itself, which no number of waits averages away. */
#define SHAPE_ERROR 0.2
#define LEAST_EVIDENCE 8
#define CLOCK_NOISE_NS 500.0

/* Pairs of a guessed coldness and a time that holds the true one. */
struct evidence {
    double *guessed_ns, *seen_ns, *scratch;
    size_t count;
};

/* The scale that the evidence favours is weighted_scale / weight. */
struct belief {
    double weighted_scale, weight;
};

static int64_t call_cost_ns(double cost_ns)
{
    return llround(fmin(fmax(cost_ns, 0), MOST_CALL_NS));
}

static double guessed_cold_ns(const struct script *script, const struct cue *wait)
{
    const struct simgpu_host *host = &script->host;
    if (!wait->deep_ns)
        return 0;
    double cold_ns =
        simgpu_cold_left(host, wait->tail_share) * simgpu_curve_at(&host->cold, wait->deep_ns);
    return wait->warm_up ? host->marker_cold_share * cold_ns : cold_ns;
}

static double mean_of(const double *values, size_t count)
{
    double mean = 0;
    for (size_t i = 0; i < count; i++)
        mean += values[i] / (double)count;
    return mean;
}

/* Least squares. With an offset, the seen times also hold something steady that is not known. */
static void weigh(struct belief *belief, struct evidence *evidence, bool has_offset)
{
    size_t count = evidence->count;
    evidence->count = 0;
    if (count < LEAST_EVIDENCE)
        return;
    /* Stalls are clipped. The cold waits set the level, as there may be only a few of them. */
    size_t cold_count = 0;
    for (size_t i = 0; i < count; i++)
        if (evidence->guessed_ns[i] > 0)
            evidence->scratch[cold_count++] = evidence->seen_ns[i];
    double most_ns = samples_quantile(evidence->scratch, cold_count, 0.98);
    for (size_t i = 0; i < count; i++)
        evidence->seen_ns[i] = fmin(evidence->seen_ns[i], most_ns);
    double mean_guessed_ns = has_offset ? mean_of(evidence->guessed_ns, count) : 0;
    double mean_seen_ns = has_offset ? mean_of(evidence->seen_ns, count) : 0;
    double xx = 0, xy = 0, yy = 0;
    for (size_t i = 0; i < count; i++) {
        double x = evidence->guessed_ns[i] - mean_guessed_ns,
               y = evidence->seen_ns[i] - mean_seen_ns;
        xx += x * x;
        xy += x * y;
        yy += y * y;
    }
    if (xx <= 0)
        return;
    double variance = fmax((yy - xy * xy / xx) / (double)count, CLOCK_NOISE_NS * CLOCK_NOISE_NS);
    double squares = xx + (double)count * mean_guessed_ns * mean_guessed_ns;
    double weight = xx / (variance + SHAPE_ERROR * SHAPE_ERROR * squares);
    belief->weighted_scale += weight * xy / xx;
    belief->weight += weight;
}

static void add_evidence(struct evidence *evidence, double guessed_ns, int64_t seen_ns)
{
    evidence->guessed_ns[evidence->count] = guessed_ns;
    evidence->seen_ns[evidence->count++] = (double)seen_ns;
}

/* Coldness cannot be more than the gaps that hold it, and an enqueue takes longer than a marker. */
static double highest_scale(const struct script *script, const struct evidence *gaps)
{
    double guessed_ns = mean_of(gaps->guessed_ns, gaps->count);
    double room_ns = mean_of(gaps->seen_ns, gaps->count) - (double)script->queue->marker_ns;
    return guessed_ns > 0 ? fmin(room_ns / guessed_ns, MOST_COLD_SCALE) : MOST_COLD_SCALE;
}

/* Coldness shows in the time from a wait's end to the next enqueue, and in warm-ups. */
static double cold_scale(const struct script *script, double *scratch)
{
    double prior_weight = 1 / (GUESS_DEVIATION * GUESS_DEVIATION);
    struct belief belief = {prior_weight, prior_weight};
    struct evidence evidence = {scratch, scratch + script->count, scratch + 2 * script->count, 0};
    const struct cue *cues = script->cues;
    for (size_t i = 1; i < script->count; i++)
        if (cues[i - 1].wait && cues[i].command)
            add_evidence(&evidence, guessed_cold_ns(script, &cues[i - 1]), cues[i].gap_ns);
    double highest = highest_scale(script, &evidence);
    weigh(&belief, &evidence, true);
    for (size_t i = 0; i < script->count; i++)
        if (cues[i].warm_up)
            add_evidence(&evidence, guessed_cold_ns(script, &cues[i]), cues[i].warm_up->cold_ns);
    weigh(&belief, &evidence, false);
    return fmax(fmin(belief.weighted_scale / belief.weight, highest), LEAST_COLD_SCALE);
}

static void shorten(struct cue *cue, double by_ns)
{
    cue->gap_ns = hywait__max(cue->gap_ns - llround(by_ns), 0);
}

static void take_out_cold(struct script *script, double *scratch)
{
    double scale = cold_scale(script, scratch), owed_ns = 0;
    struct simgpu_curve *cold = &script->host.cold;
    for (size_t i = 0; i < cold->count; i++)
        cold->points[i].value_ns = llround(scale * (double)cold->points[i].value_ns);
    for (struct cue *cue = script->cues; cue < script->cues + script->count; cue++) {
        if (cue->command)
            shorten(cue, owed_ns);
        owed_ns = cue->command ? 0 : fmax(owed_ns, guessed_cold_ns(script, cue));
    }
}

static void take_out_returns(struct script *script, double *times_ns)
{
    size_t count = 0;
    for (const struct cue *cue = script->cues; cue < script->cues + script->count; cue++)
        if (cue->wait)
            times_ns[count++] = (double)(cue->wait->returned_ns - cue->wait->closed_ns);
    script->costs.return_ns = call_cost_ns(samples_quantile(times_ns, count, 0.25));
    for (size_t i = 1; i < script->count; i++)
        if (script->cues[i - 1].wait)
            shorten(&script->cues[i], (double)script->costs.return_ns);
}

static void take_out_enqueues(struct script *script, double *gaps_ns)
{
    size_t count = 0;
    for (size_t i = 1; i < script->count; i++)
        if (script->cues[i].command)
            gaps_ns[count++] = (double)script->cues[i].gap_ns;
    double enqueue_ns = fmin(samples_quantile(gaps_ns, count, 0.5), MOST_ENQUEUE_NS);
    script->costs.enqueue_ns = call_cost_ns(enqueue_ns);
    for (size_t i = 1; i < script->count; i++)
        if (script->cues[i].command)
            shorten(&script->cues[i], enqueue_ns);
}

static double awake_ns(const struct recorded_queue *queue)
{
    const struct recorded_sleep *sleeps = ITEMS(queue->sleeps, struct recorded_sleep);
    double *times_ns = tune_allocate(COUNT(queue->sleeps), sizeof *times_ns);
    size_t count = 0;
    for (size_t i = 1; i < COUNT(queue->sleeps); i++) {
        double time_ns = (double)(sleeps[i].from_ns - sleeps[i - 1].to_ns);
        if (sleeps[i].previous_ns && time_ns >= 0 && time_ns < LONGEST_AWAKE_NS)
            times_ns[count++] = time_ns;
    }
    double typical_ns = samples_quantile(times_ns, count, 0.5);
    free(times_ns);
    return typical_ns;
}

void calibrate(struct script *script)
{
    const struct recorded_queue *queue = script->queue;
    double *scratch = tune_allocate(3 * script->count, sizeof *scratch);
    take_out_cold(script, scratch);
    take_out_returns(script, scratch);
    take_out_enqueues(script, scratch);
    free(scratch);
    /* A policy that never polled a whole queue has not timed a marker. */
    script->costs.marker_ns =
        queue->marker_ns ? call_cost_ns((double)queue->marker_ns) : script->costs.enqueue_ns / 2;
    script->costs.awake_ns = call_cost_ns(awake_ns(queue));
    script->costs.setup_ns = call_cost_ns(
        samples_clipped_mean(ITEMS(queue->setups_ns, double), COUNT(queue->setups_ns)));
}
