/* What the library's scripts share: an attached queue, and jobs whose results can be checked. */
#ifndef HYWAIT_TESTS_FAULTS_SCENE_H
#define HYWAIT_TESTS_FAULTS_SCENE_H

#include "tests/faults/fault.h"

#include <hywait/hywait.h>

#define JOB_NS MS
#define DISTANT_DEADLINE hywait_after(3600 * SECOND)

extern struct rig rig;
extern hywait_queue *queue;

/* On the simulated GPU, with the environment's quirks and policy. Faults strike in between. */
void scene_open(void);
void scene_close(void);

/* A kernel, and a read of its result. */
struct job {
    cl_event event;
    cl_uint expected, result;
};
void job_start(struct job *job);
void job_check(struct job *job, cl_int status); /* Releases the event. */

void use_ports(void);
void use_threadless_port(void);
void use_uring_port(void);
void use_callbacks(void);
void use_queue_callback(void);
void use_feed(void);

#endif
