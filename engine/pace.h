/* How many of a producer's steps may be in flight, from the pace at which they complete. */
#ifndef HYWAIT_ENGINE_PACE_H
#define HYWAIT_ENGINE_PACE_H

#include <stdbool.h>
#include <stdint.h>

struct hywait__pace {
    int64_t step_ns; /* 0 until some steps have completed. */
    int64_t window;  /* The producer is held once this many steps are in flight, */
    int64_t reserve; /* until this many are left. */
};

#define HYWAIT__FIRST_PACE ((struct hywait__pace){.window = 2, .reserve = 1})

/* The steps between two markers. */
struct hywait__lap {
    int64_t steps;
    int64_t at_most_ns; /* They certainly took no longer. */
    int64_t seen_ns;    /* From seeing one marker end to seeing the next; 0 if that says nothing. */
};

void hywait__pace_learn(struct hywait__pace *pace, struct hywait__lap lap);

#endif
