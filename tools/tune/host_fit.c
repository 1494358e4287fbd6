#include "tools/tune/host_fit.h"

#include <math.h>

#include "tools/tune/samples.h"

/* Octaves, with an edge at 200 us, where a Linux guest by default stops polling and idles. */
#define FIRST_EDGE_NS 25000
#define LEAST_SAMPLES 3
#define DEEP_FACTOR 1.35
#define MOST_NOISE 0.5
#define MOST_COST_NS 100e6
/*
 * The caches that a deep sleep loses slow the wake-up and the next enqueue alike. On an H100 host,
 * after 1 to 20 ms, the enqueue lost about this many times what the wake-up did.
 */
#define COLD_PER_WAKE_UP 1.5

static int64_t lower_edge_ns(size_t octave)
{
    return octave ? (int64_t)FIRST_EDGE_NS << (octave - 1) : 0;
}

/* A sleep that was cut short, or that followed a far longer one, is not typical of its length. */
static bool tells_of(const struct recorded_sleep *sleep, size_t octave, int64_t deep_ns)
{
    return sleep->to_ns - sleep->from_ns >= sleep->asked_ns &&
           (sleep->previous_ns <= deep_ns || sleep->previous_ns <= 2 * sleep->asked_ns) &&
           sleep->asked_ns >= lower_edge_ns(octave) &&
           (octave == SIMGPU_CURVE_POINTS - 1 || sleep->asked_ns < lower_edge_ns(octave + 1));
}

static void add_point(struct simgpu_curve *curve, double sleep_ns, double value_ns)
{
    curve->points[curve->count].sleep_ns = llround(sleep_ns);
    curve->points[curve->count++].value_ns = llround(fmin(value_ns, MOST_COST_NS));
}

struct fit {
    struct simgpu_host host;
    double *cpu_ns, *overshoot_ns; /* Room for every sleep. */
    double deviations, samples;
    double promptest_ns;
    int64_t first_deep_ns; /* The lower edge of the first octave whose timers are late, or 0. */
};

static void fit_octave(struct fit *fit, const struct recording *recording, size_t octave)
{
    size_t count = 0;
    double total_ns = 0;
    const struct recorded_sleep *sleeps = ITEMS(recording->sleeps, struct recorded_sleep);
    for (size_t i = 0; i < COUNT(recording->sleeps); i++) {
        if (!tells_of(&sleeps[i], octave, fit->host.deep_sleep_ns))
            continue;
        total_ns += (double)sleeps[i].asked_ns;
        fit->cpu_ns[count] = (double)sleeps[i].cpu_ns;
        fit->overshoot_ns[count++] =
            (double)(sleeps[i].to_ns - sleeps[i].from_ns - sleeps[i].asked_ns);
    }
    if (count < LEAST_SAMPLES)
        return;
    double overshoot_ns = samples_clipped_mean(fit->overshoot_ns, count);
    add_point(&fit->host.overshoot, total_ns / (double)count, overshoot_ns);
    add_point(&fit->host.cpu, total_ns / (double)count, samples_clipped_mean(fit->cpu_ns, count));
    for (size_t i = 0; i < count; i++)
        fit->deviations += fabs(fit->overshoot_ns[i] - overshoot_ns) / fmax(overshoot_ns, 1);
    fit->samples += (double)count;

    fit->promptest_ns = fmin(fit->promptest_ns, overshoot_ns);
    if (overshoot_ns <= DEEP_FACTOR * fit->promptest_ns)
        fit->first_deep_ns = 0;
    else if (!fit->first_deep_ns)
        fit->first_deep_ns = lower_edge_ns(octave);
}

static void guess_cold(struct simgpu_host *host)
{
    const struct simgpu_curve *cpu = &host->cpu;
    double warm_ns = simgpu_curve_at(cpu, host->deep_sleep_ns / 2);
    host->cold.count = 0;
    for (size_t i = 0; i < cpu->count; i++)
        add_point(&host->cold, (double)cpu->points[i].sleep_ns,
                  COLD_PER_WAKE_UP * fmax((double)cpu->points[i].value_ns - warm_ns, 0));
}

bool fit_host(const struct recording *recording, struct simgpu_host *host)
{
    struct fit fit = {.host = *host,
                      .cpu_ns = tune_allocate(COUNT(recording->sleeps), sizeof(double)),
                      .overshoot_ns = tune_allocate(COUNT(recording->sleeps), sizeof(double)),
                      .promptest_ns = INFINITY};
    fit.host.cpu.count = fit.host.overshoot.count = 0;
    for (size_t octave = 0; octave < SIMGPU_CURVE_POINTS; octave++)
        fit_octave(&fit, recording, octave);
    free(fit.cpu_ns);
    free(fit.overshoot_ns);
    if (fit.host.cpu.count == 0)
        return false;

    *host = fit.host;
    /* For a normal distribution, the mean deviation is 0.8 of the standard one. */
    host->noise = fmin(fit.deviations / fit.samples / 0.8, MOST_NOISE);
    /* Timers may grow later before caches go cold, so they only ever raise the usual bound. */
    host->deep_sleep_ns = hywait__max(fit.first_deep_ns, host->deep_sleep_ns);
    guess_cold(host);
    return true;
}
