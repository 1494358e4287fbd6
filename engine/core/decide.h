/* Asking a watch's policy for the next step, and holding the answer to what is allowed. */
#ifndef HYWAIT_ENGINE_CORE_DECIDE_H
#define HYWAIT_ENGINE_CORE_DECIDE_H

#include "engine/core/watch.h"
#include "engine/os/sleeper.h"

/* Renews watch->step if it is due. A step of HYWAIT_URING means that the sleeper's ring is open. */
void hywait__decide(struct hywait__watch *watch, struct hywait__sleeper *sleeper, int64_t now_ns);

#endif
