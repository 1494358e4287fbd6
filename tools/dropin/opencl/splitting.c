#include "tools/dropin/opencl/splitting.h"

#include "engine/internal.h"

#define LONG_NS (2 * HYWAIT__MS) /* Below this, a wake-up alone costs over 1%. */
#define FIRST_WHOLES 2           /* The very first pays for page faults. */
#define MAX_SPLITS_IN_A_ROW 64   /* Then the whole is timed again, in case it has changed. */
#define EARNING_DIVISOR 200      /* So splitting slows transfers by at most 0.5%. */
#define MAX_CREDIT_DIVISOR 4

struct split_history *splitting_find(struct splitting *splitting, const struct hywait__work *work)
{
    uint64_t key = hywait__mix((uintptr_t)work->name, work->variant);
    for (unsigned i = 0; i < SPLITTING_SLOTS; i++)
        if (splitting->slots[i].key == key)
            return &splitting->slots[i];
    struct split_history *oldest = &splitting->slots[splitting->next++ % SPLITTING_SLOTS];
    *oldest = (struct split_history){.key = key};
    return oldest;
}

bool splitting_is_pointless(const struct split_history *history)
{
    return history->wholes > 0 && history->whole_ns < LONG_NS;
}

bool splitting_is_due(const struct split_history *history)
{
    return history->wholes >= FIRST_WHOLES && history->whole_ns >= LONG_NS &&
           history->credit_ns > 0 && history->splits_in_a_row < MAX_SPLITS_IN_A_ROW;
}

static void learn_whole(struct split_history *history, int64_t took_ns, int64_t cpu_ns)
{
    history->splits_in_a_row = 0;
    if (++history->wholes <= FIRST_WHOLES) {
        history->whole_ns = took_ns;
        history->whole_cpu_ns = cpu_ns;
        history->credit_ns =
            took_ns / MAX_CREDIT_DIVISOR; /* The engine's first guesses are poor. */
        return;
    }
    history->whole_ns += (took_ns - history->whole_ns) / 4;
    history->whole_cpu_ns += (cpu_ns - history->whole_cpu_ns) / 4;
}

static void learn_split(struct split_history *history, int64_t took_ns, int64_t cpu_ns)
{
    history->splits_in_a_row++;
    history->credit_ns -= took_ns - history->whole_ns;
    if (cpu_ns > history->whole_cpu_ns * 3 / 4)
        history->credit_ns -= history->whole_ns / 2; /* It saved too little to be worth a risk. */
}

void splitting_learn(struct split_history *history, bool split, int64_t took_ns, int64_t cpu_ns)
{
    (split ? learn_split : learn_whole)(history, took_ns, cpu_ns);
    history->credit_ns = hywait__min(history->credit_ns + history->whole_ns / EARNING_DIVISOR,
                                     history->whole_ns / MAX_CREDIT_DIVISOR);
}
