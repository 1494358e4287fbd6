/* Posts CQEs into another io_uring, by messages from a ring of our own. The owner locks it. */
#ifndef HYWAIT_ENGINE_NOTIFY_POSTER_H
#define HYWAIT_ENGINE_NOTIFY_POSTER_H

#include <liburing.h>

struct hywait__poster {
    struct io_uring uring;
    int target_fd; /* A duplicate, so the program's closing its own cannot misdirect a post. */
};

int hywait__poster_open(struct hywait__poster *poster, int ring_fd);

/* Returns 0 once the CQE is the target's, or a negative errno if it never will be. */
int hywait__post(struct hywait__poster *poster, uint64_t user_data, int32_t result);

void hywait__poster_close(struct hywait__poster *poster);

#endif
