/*
 * A bracket's middle would turn the waiter's own uneven polls into jitter of the work. So find the
 * distribution under which a run of brackets is likeliest (Turnbull's estimator), and draw each
 * duration from it, within its own bracket. That distribution lies on the atoms: the spans where
 * brackets overlap most. Brackets that all share a span thus get one duration.
 */
#include "tools/tune/durations.h"

#include "engine/os/os.h"
#include "tools/tune/recording.h"

#define RUN 64 /* As many durations as the estimator keeps. */
#define ITERATIONS 40
/* An atom with less of the mass than this stands for a stretch of a smooth distribution. */
#define SHARP_MASS 0.3

struct atom {
    int64_t least_ns, most_ns;
    double mass;
};

struct run {
    struct bracket **brackets;
    size_t count, atom_count;
    struct atom atoms[RUN];
};

static int by_least(const void *left, const void *right)
{
    const struct bracket *a = *(struct bracket *const *)left, *b = *(struct bracket *const *)right;
    return a->least_ns != b->least_ns ? (a->least_ns > b->least_ns ? 1 : -1) : (a > b) - (a < b);
}

static int by_kind(const void *left, const void *right)
{
    const struct bracket *a = *(struct bracket *const *)left, *b = *(struct bracket *const *)right;
    return a->kind != b->kind ? (a->kind > b->kind ? 1 : -1) : (a > b) - (a < b);
}

/* An atom runs from a bracket's start to the first end after it, with no other start between. */
static void find_atoms(struct run *run)
{
    qsort(run->brackets, run->count, sizeof *run->brackets, by_least);
    for (size_t i = 0; i < run->count; i++) {
        struct atom atom = {run->brackets[i]->least_ns, INT64_MAX, 1};
        for (size_t j = 0; j < run->count; j++)
            if (run->brackets[j]->most_ns >= atom.least_ns)
                atom.most_ns = hywait__min(atom.most_ns, run->brackets[j]->most_ns);
        if (i + 1 == run->count || run->brackets[i + 1]->least_ns > atom.most_ns)
            run->atoms[run->atom_count++] = atom;
    }
}

static double mass_within(const struct atom *atom, const struct bracket *bracket)
{
    return atom->least_ns >= bracket->least_ns && atom->most_ns <= bracket->most_ns ? atom->mass
                                                                                    : 0;
}

static double total_within(const struct run *run, const struct bracket *bracket)
{
    double total = 0;
    for (size_t i = 0; i < run->atom_count; i++)
        total += mass_within(&run->atoms[i], bracket);
    return total;
}

/* Each bracket shares itself out among its atoms, in proportion to their mass so far. */
static void reweigh(struct run *run)
{
    double masses[RUN] = {0};
    for (size_t i = 0; i < run->count; i++) {
        double total = total_within(run, run->brackets[i]) * (double)run->count;
        for (size_t j = 0; j < run->atom_count; j++)
            masses[j] += mass_within(&run->atoms[j], run->brackets[i]) / total;
    }
    for (size_t j = 0; j < run->atom_count; j++)
        run->atoms[j].mass = masses[j];
}

static int64_t middle_ns(const struct atom *atom)
{
    return (atom->least_ns + atom->most_ns) / 2;
}

/* Half-way to its nearest neighbour. */
static int64_t reach_ns(const struct run *run, size_t index)
{
    const struct atom *atom = &run->atoms[index];
    if (atom->mass >= SHARP_MASS)
        return 0;
    int64_t below_ns = index ? middle_ns(atom) - middle_ns(atom - 1) : INT64_MAX;
    int64_t above_ns =
        index + 1 < run->atom_count ? middle_ns(atom + 1) - middle_ns(atom) : INT64_MAX;
    return hywait__min(below_ns, above_ns) / 2;
}

static double next_draw(uint64_t *state)
{
    *state = hywait__mix(*state, UINT64_C(0x5851f42d4c957f2d));
    return (double)(*state >> 11) / 0x1p53;
}

static void choose(const struct run *run, struct bracket *bracket, uint64_t *draws)
{
    double left = next_draw(draws) * total_within(run, bracket);
    size_t index = 0;
    for (size_t i = 0; i < run->atom_count && left >= 0; i++) {
        double mass = mass_within(&run->atoms[i], bracket);
        index = mass > 0 ? i : index;
        left -= mass;
    }
    int64_t at_ns = middle_ns(&run->atoms[index]);
    int64_t from_ns = hywait__max(at_ns - reach_ns(run, index), bracket->least_ns);
    int64_t to_ns = hywait__min(at_ns + reach_ns(run, index), bracket->most_ns);
    bracket->chosen_ns =
        hywait__min(from_ns + (int64_t)(next_draw(draws) * (double)(to_ns - from_ns)), to_ns);
}

/* The last run of a kind is not left with a few brackets only. */
static size_t run_length(struct bracket *const *sorted, size_t left)
{
    size_t alike = 1;
    while (alike < left && alike < (size_t)2 * RUN && sorted[alike]->kind == sorted[0]->kind)
        alike++;
    return alike <= RUN ? alike : alike / 2;
}

void choose_durations(struct bracket *brackets, size_t count)
{
    struct bracket **sorted = tune_allocate(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = &brackets[i];
    qsort(sorted, count, sizeof *sorted, by_kind);
    for (size_t first = 0; first < count;) {
        struct run run = {sorted + first, run_length(sorted + first, count - first),
                          .atom_count = 0};
        uint64_t draws = (uint64_t)(sorted[first] - brackets);
        find_atoms(&run);
        for (int i = 0; i < ITERATIONS; i++)
            reweigh(&run);
        for (size_t i = 0; i < run.count; i++)
            choose(&run, run.brackets[i], &draws);
        first += run.count;
    }
    free(sorted);
}
