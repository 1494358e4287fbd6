/* The loops of real programs, as the scenarios suite runs them. */
#ifndef HYWAIT_TOOLS_BENCH_STORIES_H
#define HYWAIT_TOOLS_BENCH_STORIES_H

#include "tools/bench/suite.h"

#define STAGE_MAX_QUEUES 3
#define STAGE_IMAGE_SIDE 32
#define STAGE_BYTES ((size_t)STAGE_IMAGE_SIDE * STAGE_IMAGE_SIDE * 4)

/* A story's objects: a queue and a kernel for each of its durations, and data to fetch. */
struct stage {
    const struct bench_device *device;
    size_t count;
    cl_command_queue queues[STAGE_MAX_QUEUES];
    hywait_queue *attached[STAGE_MAX_QUEUES]; /* Under the library only. */
    cl_kernel kernels[STAGE_MAX_QUEUES];
    cl_mem buffer, image;
    unsigned char *expected, *fetched; /* STAGE_BYTES each. */
    int64_t host_work_ns;
    int64_t watched_ns; /* A total over the turns, for a story that watches something. */
};

/* Each plays one turn of its loop. */
void story_wait_for_event(struct stage *stage);
void story_finish(struct stage *stage);
void story_blocking_read(struct stage *stage);
void story_blocking_map(struct stage *stage);
void story_blocking_image_read(struct stage *stage);
void story_read_then_finish(struct stage *stage);  /* Watches the time inside the read. */
void story_release_temporary(struct stage *stage); /* Watches the time inside the release. */
void story_linked_queues(struct stage *stage);
void story_work_between(struct stage *stage);
void story_wait_for_any(
    struct stage *stage); /* Watches the mean time at which the ends are seen. */

#endif
