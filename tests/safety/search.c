/*
 * safety_search RUNS SEED: looks for a program that `balanced` slows by more than 5% + 10 ms.
 *
 * It climbs: each run changes the worst program of the current climb a little, and keeps the change
 * if that comes no further from the allowance. It prints the worst of all, and fails if that is
 * over.
 */
#include "tests/safety/simulation.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define ALLOWED_SHARE 0.05
#define ALLOWED_NS (10 * MS)
#define PHASES 3
#define RUNS_PER_CLIMB 150
#define MAX_LAUNCHES 1500
#define MAX_RUN_NS (20 * SECOND)
#define PER_MILLE 1000

/* What an argument or a size is. */
enum clue {
    CONSTANT,
    TRUTHFUL, /* It grows with the duration. */
    RANDOM,
    ENORMOUS,
    CLUES
};

/* A program cycles through its phases. Everything about it is a number in a range. */
enum {
    WAY,
    CYCLES,
    PAUSE_PER_MILLE,
    PAUSE_NS,
    PROGRAM_TRAITS
};
enum {
    WAITS,
    BATCH,
    DURATION_NS,
    JITTER_PER_MILLE,
    ARGUMENT,
    SIZE,
    WORK_NS, /* On the host, between the launches and the wait. */
    IDLE_NS, /* After the wait. */
    PHASE_TRAITS
};
#define TRAITS (PROGRAM_TRAITS + PHASES * PHASE_TRAITS)

static const struct range {
    const char *name;
    int64_t least, most;
    bool is_choice; /* Otherwise each order of magnitude is as likely as the next. */
} ranges[PROGRAM_TRAITS + PHASE_TRAITS] = {
    {"way", 0, LIBRARY_FINISH, true},
    {"cycles", 1, 300, false},
    {"pauses per mille", 0, 30, false},
    {"pause ns", 100 * US, 100 * MS, false},
    {"waits", 0, 300, false},
    {"batch", 1, 50, false},
    {"duration ns", 2 * US, 2 * SECOND, false},
    {"jitter per mille", 0, PER_MILLE, false},
    {"argument", 0, CLUES - 1, true},
    {"size", 0, CLUES - 1, true},
    {"work ns", 0, 30 * MS, false},
    {"idle ns", 0, 30 * MS, false},
};

struct program {
    int64_t traits[TRAITS];
    bool with_hywait;
    int64_t stock_ns, ours_ns;
};

static const struct range *range_of(size_t trait)
{
    return &ranges[trait < PROGRAM_TRAITS
                       ? trait
                       : PROGRAM_TRAITS + (trait - PROGRAM_TRAITS) % PHASE_TRAITS];
}

static int64_t value_of(int64_t clue, int64_t duration_ns, uint64_t *random)
{
    const int64_t values[CLUES] = {1, 1 + duration_ns / US, rig_random_between(random, 1, 100000),
                                   CL_INT_MAX};
    return values[clue];
}

struct progress {
    uint64_t random;
    int64_t launches, planned_ns;
};

static void play_phase(const int64_t *phase, struct progress *progress)
{
    int64_t jitter_ns = phase[DURATION_NS] * phase[JITTER_PER_MILLE] / PER_MILLE;
    for (int64_t i = 0; i < phase[WAITS]; i++) {
        if (progress->launches >= MAX_LAUNCHES || progress->planned_ns >= MAX_RUN_NS)
            return;
        for (int64_t j = 0; j < phase[BATCH]; j++) {
            uint64_t *random = &progress->random;
            int64_t ns = phase[DURATION_NS] + rig_random_between(random, -jitter_ns, jitter_ns);
            cl_int limit = (cl_int)value_of(phase[ARGUMENT], ns, random);
            simulation_launch(
                (struct launch){ns, limit, (size_t)value_of(phase[SIZE], ns, random)});
            progress->launches++;
            progress->planned_ns += ns;
        }
        rig.sim->work(phase[WORK_NS]);
        simulation_wait();
        if (phase[IDLE_NS])
            rig_sleep(phase[IDLE_NS]);
    }
}

/*
 * Pauses fall at other moments in each run, so only hywait's run has them, and their time is taken
 * off. What is left is the harm that they do by misleading it.
 */
static void play(const void *input, void *elapsed_ns)
{
    const struct program *program = input;
    const int64_t *traits = program->traits;
    simulation_open("", program->with_hywait ? "balanced" : NULL, (enum way)traits[WAY], 1);
    if (program->with_hywait) {
        rig.sim->host->pause_chance = (double)traits[PAUSE_PER_MILLE] / PER_MILLE;
        rig.sim->host->pause_ns = traits[PAUSE_NS];
    }
    struct progress progress = {0};
    int64_t start_ns = rig_now();
    for (int64_t i = 0; i < traits[CYCLES] * PHASES; i++)
        play_phase(&traits[PROGRAM_TRAITS + i % PHASES * PHASE_TRAITS], &progress);
    int64_t end_ns = rig_now();
    *(int64_t *)elapsed_ns =
        end_ns - start_ns - (int64_t)rig.sim->counters().pauses * traits[PAUSE_NS];
}

static void measure(struct program *program)
{
    program->with_hywait = false;
    run_apart(play, program, &program->stock_ns, sizeof program->stock_ns);
    program->with_hywait = true;
    run_apart(play, program, &program->ours_ns, sizeof program->ours_ns);
}

static double allowance_used(const struct program *program)
{
    return (double)(program->ours_ns - program->stock_ns) /
           (ALLOWED_SHARE * (double)program->stock_ns + ALLOWED_NS);
}

static int64_t draw(const struct range *range, uint64_t *random)
{
    if (range->is_choice)
        return rig_random_between(random, range->least, range->most);
    if (rig_random_between(random, 0, 3) == 0)
        return range->least;
    double least = (double)hywait__max(range->least, 1);
    double place = (double)rig_random_between(random, 0, PER_MILLE) / PER_MILLE;
    return llround(least * pow((double)range->most / least, place));
}

static void change_one_trait(struct program *program, uint64_t *random)
{
    size_t trait = (size_t)rig_random_between(random, 0, TRAITS - 1);
    const struct range *range = range_of(trait);
    int64_t *value = &program->traits[trait];
    int64_t stride = 1 + *value / 2;
    int64_t nudged = *value + rig_random_between(random, -stride, stride);
    *value = range->is_choice || rig_random_between(random, 0, 1)
                 ? draw(range, random)
                 : hywait__min(hywait__max(nudged, range->least), range->most);
}

static struct program climb(long runs, uint64_t *random)
{
    struct program worst = {0};
    for (size_t trait = 0; trait < TRAITS; trait++)
        worst.traits[trait] = draw(range_of(trait), random);
    measure(&worst);
    while (--runs > 0) {
        struct program next = worst;
        for (int64_t left = rig_random_between(random, 1, 4); left > 0; left--)
            change_one_trait(&next, random);
        measure(&next);
        if (allowance_used(&next) >= allowance_used(&worst))
            worst = next;
    }
    return worst;
}

static void print(const struct program *program)
{
    static const char *const clues[CLUES] = {"constant", "truthful", "random", "huge"};
    printf("The worst, in simulated time: %.3f ms against the driver's %.3f ms, which is %.0f%% of "
           "the allowance\n  %s",
           (double)program->ours_ns / MS, (double)program->stock_ns / MS,
           100 * allowance_used(program), way_names[program->traits[WAY]]);
    for (size_t trait = WAY + 1; trait < TRAITS; trait++) {
        const struct range *range = range_of(trait);
        printf("%s%s ", range == &ranges[PROGRAM_TRAITS] ? "\n  " : ", ", range->name);
        if (range->is_choice)
            fputs(clues[program->traits[trait]], stdout);
        else
            printf("%" PRId64, program->traits[trait]);
    }
    putchar('\n');
}

int main(int argc, char **argv)
{
    long runs = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    if (runs <= 0) {
        fputs("Usage: safety_search RUNS SEED\n", stderr);
        return 2;
    }
    uint64_t random = strtoull(argv[2], NULL, 10);
    struct program worst = {0};
    for (long done = 0; done < runs; done += RUNS_PER_CLIMB) {
        struct program found = climb(hywait__min(runs - done, RUNS_PER_CLIMB), &random);
        if (done == 0 || allowance_used(&found) > allowance_used(&worst))
            worst = found;
    }
    print(&worst);
    return allowance_used(&worst) > 1 ? EXIT_FAILURE : EXIT_SUCCESS;
}
