/* The recorded host, as the simulated GPU's model of one. */
#ifndef HYWAIT_TOOLS_TUNE_HOST_FIT_H
#define HYWAIT_TOOLS_TUNE_HOST_FIT_H

#include "tools/simgpu/simgpu.h"
#include "tools/tune/recording.h"

/*
 * Replaces what the recorded sleeps tell of the host; false if there were none. The cold curve is a
 * first guess, for each queue's own evidence to scale.
 */
bool fit_host(const struct recording *recording, struct simgpu_host *host);

#endif
