#include "engine/model/sleep_cost.h"

#include "engine/os/os.h"
#include "engine/os/relaxed.h"

#include <math.h>

/* Bucket i holds sleeps of up to FIRST_EDGE_NS x 2^(i/2). Shallow ones all cost much the same. */
#define BUCKETS 20
#define FIRST_EDGE_NS (HYWAIT__SHALLOW_NS + 1e3)
#define MEMORY 32 /* Samples. */
/* Reading the CPU clock is a system call, so a settled bucket does it less. */
#define CPU_EVERY 4
#define SETTLED_CPU_EVERY 17 /* Odd, so that it falls on each sleep of a wait in turn. */
#define DOUBT 0.995F
/*
 * Spinning earns credit, its time over the price, which buys a halving of each cost that no sleep
 * has confirmed meanwhile. Late sleeps are charged, so trying a slow host again costs about 1%.
 */
#define HALVING_CREDIT_NS 2e6F
#define MOST_HALVINGS 10
#define VERY_LATE_NS 250e3F
#define LATE_CHARGE 10
#define LEAST_CREDIT_NS (-40e6F)
/* How far one sample of cold may reach beyond four times the usual. */
#define COLDEST_LEAP_NS 20e3F
#define COLD_FADE 0.995F
#define FAR_LATER 4

struct bucket {
    atomic_uint samples;
    _Atomic float cpu_ns;
    _Atomic float overshoot_ns;
    _Atomic float spread_ns;
    atomic_uint age; /* How often credit was spent since its last sample. */
};

static struct {
    struct bucket buckets[2][BUCKETS]; /* Alone, and after a longer sleep. */
    _Atomic float cold_ns[BUCKETS];
    _Atomic float credit_ns;
} host;

static int bucket_of(double length_ns)
{
    double scaled = fmin(length_ns * (1 / FIRST_EDGE_NS), 1e6);
    uint64_t square = length_ns > 0 ? (uint64_t)(scaled * scaled) : 0;
    int bucket = square ? 64 - __builtin_clzll(square) : 0;
    return bucket < BUCKETS ? bucket : BUCKETS - 1;
}

static bool follows_longer(double length_ns, int64_t previous_ns)
{
    return previous_ns > HYWAIT__SHALLOW_NS && (double)previous_ns > 2 * length_ns;
}

/* The bucket if it has samples, or else the nearest that has, a shorter one first. */
static inline const struct bucket *nearest_known(int wanted, bool after_longer)
{
    for (int step = 0; step < 2 * BUCKETS; step++) {
        int index = step % 2 ? wanted - (step + 1) / 2 : wanted + step / 2;
        if (index < 0 || index >= BUCKETS)
            continue;
        if (after_longer && LOAD(host.buckets[1][index].samples))
            return &host.buckets[1][index];
        if (LOAD(host.buckets[0][index].samples))
            return &host.buckets[0][index];
    }
    return NULL;
}

/* A deep length that has not been measured is as cold as the next longer one, or else shorter. */
static inline float cold_of(int index)
{
    if (LOAD(host.cold_ns[index]) == 0 && index + 1 < BUCKETS && LOAD(host.cold_ns[index + 1]) > 0)
        return index ? LOAD(host.cold_ns[index + 1]) : 0;
    while (index > 0 && LOAD(host.cold_ns[index]) == 0)
        index--;
    return LOAD(host.cold_ns[index]);
}

/* At age 1 a bucket may still be in steady use. */
static float discount(const struct bucket *bucket)
{
    unsigned age = LOAD(bucket->age);
    return age > 1 ? 2.0F / (float)(1U << age) : 1;
}

static inline struct hywait_sleep_cost measured_cost(int index, bool after_longer)
{
    const struct bucket *bucket = nearest_known(index, after_longer);
    /* Hopeful, so that the first sleep is tried soon. */
    if (!bucket)
        return (struct hywait_sleep_cost){.cpu_ns = 4e3, .overshoot_ns = 4e3, .spread_ns = 1e3};
    float share = discount(bucket);
    return (struct hywait_sleep_cost){.cpu_ns = fmaxf(share * LOAD(bucket->cpu_ns), 500),
                                      .overshoot_ns = share * LOAD(bucket->overshoot_ns),
                                      .spread_ns = share * LOAD(bucket->spread_ns),
                                      .cold_ns = cold_of(index)};
}

struct hywait_sleep_cost hywait__sleep_cost(double length_ns, int64_t previous_ns)
{
    int index = bucket_of(length_ns);
    bool after_longer = follows_longer(length_ns, previous_ns);
    struct hywait_sleep_cost cost = measured_cost(index, after_longer);
    /* A length that has seldom been tried may well be later than it seems. */
    unsigned samples = LOAD(host.buckets[after_longer][index].samples);
    if (samples < MEMORY / 2 && index > 0)
        cost.spread_ns += cost.overshoot_ns / (samples + 2);
    return cost;
}

/* One preempted sleep must not teach that every sleep is slow, so samples are clipped. */
static void learn(struct bucket *bucket, struct hywait_sleep_cost expected, float overshoot_ns,
                  float cpu_ns)
{
    unsigned samples = LOAD(bucket->samples);
    /* What was expected counts as one sample. */
    float weight = 1.0F / (float)(samples < MEMORY ? samples + 2 : MEMORY);
    float mean_ns = (float)expected.overshoot_ns;
    float spread_ns = (float)expected.spread_ns;
    float miss_ns = fminf(overshoot_ns - mean_ns, 6 * spread_ns + 2 * mean_ns + 1e3F);
    STORE(bucket->overshoot_ns, mean_ns + weight * miss_ns);
    STORE(bucket->spread_ns, spread_ns + fminf(weight, 0.25F) * (fabsf(miss_ns) - spread_ns));
    if (cpu_ns >= 0) {
        float usual_ns = (float)expected.cpu_ns;
        STORE(bucket->cpu_ns,
              usual_ns + fmaxf(weight, 0.125F) * (fminf(cpu_ns, 3 * usual_ns) - usual_ns));
    }
    STORE(bucket->samples, samples + 1 ? samples + 1 : MEMORY);
    STORE(bucket->age, 0);
}

static float delay_of(const struct bucket *bucket)
{
    return LOAD(bucket->overshoot_ns) + LOAD(bucket->spread_ns);
}

static void age_all(bool older)
{
    for (int i = 0; i < 2 * BUCKETS; i++) {
        atomic_uint *age = &host.buckets[i % 2][i / 2].age;
        STORE(*age, older ? (unsigned)hywait__min(LOAD(*age) + 1, MOST_HALVINGS) : 0);
    }
}

/* A sleep that is as dear as ever takes back the halvings. A far cheaper one starts afresh. */
static void judge_discount(struct bucket *bucket, float overshoot_ns, float cpu_ns)
{
    if (overshoot_ns > VERY_LATE_NS) {
        age_all(false);
    } else if (discount(bucket) == 1) {
        return;
    } else if (2 * (overshoot_ns + cpu_ns) < delay_of(bucket) + LOAD(bucket->cpu_ns)) {
        STORE(bucket->samples, 1);
        return;
    }
    STORE(bucket->age, 0);
    STORE(host.credit_ns,
          fmaxf(LOAD(host.credit_ns) - LATE_CHARGE * overshoot_ns, LEAST_CREDIT_NS));
}

/* What is avoided is not measured, so its cost fades until it is tried again. */
static void fade_cold(void)
{
    for (int i = 0; i < BUCKETS; i++)
        STORE(host.cold_ns[i], LOAD(host.cold_ns[i]) * COLD_FADE);
}

/* A shorter sleep that seems far later than a longer one was last measured in a bad spell. */
static void cap_shorter(const struct bucket *longer, int index)
{
    for (int i = 0; i < 2 * index; i++) {
        struct bucket *shorter = &host.buckets[i % 2][i / 2];
        if (delay_of(shorter) > FAR_LATER * delay_of(longer)) {
            STORE(shorter->overshoot_ns, LOAD(longer->overshoot_ns));
            STORE(shorter->spread_ns, LOAD(longer->spread_ns));
        }
    }
}

void hywait__sleep_and_learn(struct hywait__sleeper *sleeper, struct hywait__sleep *sleep)
{
    double length_ns = (double)(sleep->until_ns - sleep->from_ns);
    int index = bucket_of(length_ns);
    bool after_longer = follows_longer(length_ns, sleep->previous_ns);
    struct bucket *bucket = &host.buckets[after_longer][index];
    unsigned samples = LOAD(bucket->samples);
    bool times_cpu = samples < CPU_EVERY || discount(bucket) < 1 ||
                     samples % (samples < 4 * MEMORY ? CPU_EVERY : SETTLED_CPU_EVERY) == 0;
    int64_t cpu_before_ns = times_cpu ? hywait__thread_cpu_ns() : 0;
    hywait__sleep(sleeper, sleep->mechanism == HYWAIT_URING, sleep->until_ns);
    sleep->woke_ns = hywait__now();
    int64_t overshoot_ns = sleep->woke_ns - sleep->until_ns;
    if (overshoot_ns < 0)
        return;
    float cpu_ns = times_cpu ? (float)(hywait__thread_cpu_ns() - cpu_before_ns) : -1;
    judge_discount(bucket, (float)overshoot_ns, cpu_ns);
    learn(bucket, measured_cost(index, after_longer), (float)overshoot_ns, cpu_ns);
    if (samples % MEMORY == 0)
        fade_cold();
    if (samples % MEMORY == MEMORY - 1)
        cap_shorter(bucket, index);
}

void hywait__sleep_cost_learn_cold(int64_t length_ns, int64_t cold_ns)
{
    int index = bucket_of((double)length_ns);
    float usual_ns = cold_of(index);
    float sample_ns = fminf((float)cold_ns, 4 * usual_ns + COLDEST_LEAP_NS);
    /* Never 0 again, which would mean unknown. */
    STORE(host.cold_ns[index], fmaxf(usual_ns + (sample_ns - usual_ns) / 6, 1));
}

void hywait__sleep_cost_doubt(void)
{
    struct bucket *brief = &host.buckets[0][0];
    STORE(brief->cpu_ns, LOAD(brief->cpu_ns) * DOUBT);
    STORE(brief->overshoot_ns, LOAD(brief->overshoot_ns) * DOUBT);
    STORE(brief->spread_ns, LOAD(brief->spread_ns) * DOUBT);
}

void hywait__sleep_cost_note_spin(int64_t spun_ns, double price)
{
    float credit_ns = LOAD(host.credit_ns) + (float)((double)spun_ns / price);
    STORE(host.credit_ns, credit_ns < HALVING_CREDIT_NS ? credit_ns : 0);
    if (credit_ns >= HALVING_CREDIT_NS)
        age_all(true);
}

void hywait__sleep_cost_forget(void)
{
    STORE(host.credit_ns, 0);
    age_all(false);
    for (int i = 0; i < BUCKETS; i++) {
        STORE(host.buckets[0][i].samples, 0);
        STORE(host.buckets[1][i].samples, 0);
        STORE(host.cold_ns[i], 0);
    }
}
