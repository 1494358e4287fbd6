/* Playing a script through the real engine, on the simulated GPU, in simulated time. */
#ifndef HYWAIT_TOOLS_TUNE_REPLAY_H
#define HYWAIT_TOOLS_TUNE_REPLAY_H

#include "tools/tune/script.h"

/* For each wait, on average. */
struct performance {
    double period_ns;
    double cpu_ns; /* In waits and enqueues; not the program's own work. */
    double wakeups;
    double period_noise_ns, cpu_noise_ns; /* Half the range over repeated replays. */
};

/* Takes this process's engine over for good. Gives the simulated GPU's own idea of a host. */
struct simgpu_host replay_open(void);

/* A NULL policy is the driver's wait, without hywait. The first warm-up waits are not counted. */
struct performance replay(const struct script *script, const char *policy, size_t warm_up);

#endif
