#include "tools/dropin/arguments.h"

#include <malloc.h>
#include <string.h>
#include <unistd.h>

#include "engine/internal.h"

/* Nine new values in a row make an argument restless; far apart, so that keys seldom change. */
#define RESTLESS_FROM 232
#define STEADY_BELOW 96
/* One that has been new for long is looked at in only some launches, until it repeats. */
#define SURELY_RESTLESS 250
#define LAUNCHES_PER_SAMPLE 7
#define LARGEST_COUNT (UINT64_C(1) << 29) /* Beyond lie seeds, and the bits of most floats. */

static uintptr_t heap_start;

void arguments_start(void)
{
    heap_start = (uintptr_t)sbrk(0) - mallinfo2().arena;
}

/*
 * No API says which arguments are handles or addresses, but these point into the heap or high
 * memory. A mistake only makes a key finer or coarser.
 */
static bool may_be_handle(uint64_t value)
{
    if (value % sizeof(void *) != 0 || value >> 56)
        return false;
    return !value || value > UINT32_MAX || (value >= heap_start && value < (uintptr_t)sbrk(0));
}

static uint64_t read_value(size_t size, const void *value)
{
    uint32_t narrow;
    uint64_t wide = 0;
    if (!value)
        return size; /* Local memory. */
    if (size == sizeof narrow) {
        memcpy(&narrow, value, sizeof narrow);
        return narrow;
    }
    if (size == sizeof wide) {
        memcpy(&wide, value, sizeof wide);
        return wide;
    }
    for (size_t at = 0; at < size; at += sizeof wide) {
        uint64_t word = 0;
        memcpy(&word, (const char *)value + at, size - at < sizeof word ? size - at : sizeof word);
        wide = at ? hywait__mix(wide, word) : word;
    }
    return wide;
}

void arguments_set(struct arguments *arguments, unsigned index, size_t size, const void *value)
{
    struct argument_history *history = &arguments->history[index];
    uint64_t bit = UINT64_C(1) << index, number = read_value(size, value);
    arguments->values[index] = number;
    if (!LOAD(history->is_number)) {
        if (size == sizeof(void *) && (!value || may_be_handle(number))) {
            arguments->scalars &= ~bit;
            arguments->handles |= bit;
            return;
        }
        STORE(history->is_number, true);
    }
    arguments->handles &= ~bit;
    arguments->scalars |= bit;
    arguments->integers |= size <= sizeof number ? bit : 0;
}

static bool is_recent(struct argument_history *history, uint32_t folded)
{
    for (unsigned i = 0; i < ARGUMENT_MEMORY; i++)
        if (LOAD(history->recent[i]) == folded)
            return true;
    return false;
}

/* Returns whether the argument is restless. A steady one writes nothing, so threads share well. */
static bool observe(struct argument_history *history, uint64_t value)
{
    uint32_t folded = (uint32_t)(value ^ value >> 32);
    unsigned newest = LOAD(history->newest), novelty = LOAD(history->novelty);
    uint32_t previous = LOAD(history->recent[newest]);
    if (folded == previous || is_recent(history, folded)) {
        if (!novelty)
            return false;
        novelty = novelty * 3 / 4;
    } else {
        newest = (newest + 1) % ARGUMENT_MEMORY;
        STORE(history->recent[newest], folded);
        STORE(history->newest, (uint8_t)newest);
        if (folded < previous)
            STORE(history->falls, true);
        novelty += (UINT8_MAX - novelty) / 4;
    }
    bool restless = novelty >= (LOAD(history->restless) ? STEADY_BELOW : RESTLESS_FROM);
    STORE(history->novelty, (uint8_t)novelty);
    STORE(history->restless, restless);
    return restless;
}

/* How likely a restless argument is to be an amount of work: neither a seed nor a counter. */
static int promise(const struct arguments *arguments, unsigned index)
{
    if (!(arguments->integers >> index & 1))
        return 0;
    if (arguments->values[index] >= LARGEST_COUNT)
        return 1;
    return LOAD(arguments->history[index].falls) ? 3 : 2;
}

struct argument_digest arguments_digest(struct arguments *arguments)
{
    struct argument_digest digest = {0};
    int best = 0;
    unsigned launches = LOAD(arguments->launches);
    STORE(arguments->launches, launches + 1 < LAUNCHES_PER_SAMPLE ? launches + 1 : 0);
    for (uint64_t left = arguments->scalars; left; left &= left - 1) {
        unsigned index = (unsigned)__builtin_ctzll(left);
        uint64_t value = arguments->values[index];
        struct argument_history *history = &arguments->history[index];
        bool skips = launches && LOAD(history->novelty) >= SURELY_RESTLESS;
        if (!skips && !observe(history, value)) {
            digest.steady = hywait__mix(digest.steady + index, value);
        } else if (promise(arguments, index) > best) {
            best = promise(arguments, index);
            digest.measure = (float)value;
        }
    }
    return digest;
}
