/* A write to a closed pipe, or past `ulimit -f`, raises a signal that would kill the program. */
#ifndef HYWAIT_TOOLS_DROPIN_WRITE_SIGNALS_H
#define HYWAIT_TOOLS_DROPIN_WRITE_SIGNALS_H

#include <signal.h>

/* To the end of the block, this thread's writes only fail. */
#define IGNORE_WRITE_SIGNALS                                                              \
    __attribute__((unused, cleanup(discard_write_signals))) const sigset_t program_mask = \
        block_write_signals()

sigset_t block_write_signals(void);
void discard_write_signals(const sigset_t *program_mask);

#endif
