/* Each test runs in a new folder of its own, which holds TRACE. */
#ifndef HYWAIT_TESTS_TRACE_FIXTURE_H
#define HYWAIT_TESTS_TRACE_FIXTURE_H

#include <hywait/hywait.h>
#include <jansson.h>

#include "tests/support/check.h"

#define TRACE "trace.json"
#define TRACE_SUITE(name) \
    TestSuite(name, .init = enter_folder, .fini = remove_folder, .timeout = 120)

void enter_folder(void);
void remove_folder(void);

/* Runs a shell line, where $0 is the hywait command and $1 trace_program. Gives its exit status. */
int shell(const char *line);
const char *shell_output(void); /* Both streams. */
#define CHECK_SAID(text) cr_assert(strstr(shell_output(), text), "it said: %s", shell_output())

/* The file as one strict JSON document, which lasts until the next call. */
const json_t *load(const char *path);
size_t count_events(const json_t *trace, const char *name);
const json_t *last_event(const json_t *trace, const char *name);
const json_t *member(const json_t *object, const char *key, const char *inner_key);

struct lane {
    cl_command_queue handle;
    hywait_queue *queue;
};

struct lane open_lane(const struct rig *rig, cl_command_queue_properties properties,
                      const char *policy);
void close_lane(struct lane *lane);
cl_event launch(const struct rig *rig, const struct lane *lane, const char *name,
                int64_t duration_ns);
void await(cl_event event); /* And releases it. */

/* Records so many waits on 1 ms kernels into TRACE, in simulated time. */
void record_steady(size_t waits, const char *name);

#endif
