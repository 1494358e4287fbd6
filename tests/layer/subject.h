/* layer_subject STORY [QUIRKS] [COUNT]: ordinary OpenCL programs that check their own results. */
#ifndef HYWAIT_TESTS_LAYER_SUBJECT_H
#define HYWAIT_TESTS_LAYER_SUBJECT_H

#include "tests/support/rig.h"

struct story {
    const char *name;
    void (*tell)(const struct rig *rig, long count);
};

/* Each ends with {0}. */
extern const struct story wait_stories[], order_stories[], life_stories[], release_stories[];

/* K(t) with no event. */
void launch(const struct rig *rig, cl_command_queue queue, int64_t duration_ns);
cl_uint read_word(cl_command_queue queue, cl_mem buffer);

#endif
