/* Choosing durations for work that is only known to have ended between two polls. */
#ifndef HYWAIT_TOOLS_TUNE_DURATIONS_H
#define HYWAIT_TOOLS_TUNE_DURATIONS_H

#include <stddef.h>
#include <stdint.h>

struct bracket {
    uint64_t kind; /* Work of one kind is taken to have one distribution, for a while. */
    int64_t least_ns, most_ns;
    int64_t chosen_ns; /* The result. */
};

/* The brackets are in the order of time. */
void choose_durations(struct bracket *brackets, size_t count);

#endif
