#include "tools/dropin/write_signals.h"

#include <errno.h>
#include <pthread.h>
#include <time.h>

static const int signals[] = {SIGPIPE, SIGXFSZ};

static sigset_t those_not_in(const sigset_t *mask)
{
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        if (!mask || !sigismember(mask, signals[i]))
            sigaddset(&set, signals[i]);
    return set;
}

sigset_t block_write_signals(void)
{
    sigset_t set = those_not_in(NULL), program_mask;
    pthread_sigmask(SIG_BLOCK, &set, &program_mask);
    return program_mask;
}

/* One that the program itself blocks may have been pending before, and is left alone. */
void discard_write_signals(const sigset_t *program_mask)
{
    int saved_errno = errno;
    sigset_t set = those_not_in(program_mask);
    while (sigtimedwait(&set, NULL, &(struct timespec){0}) > 0)
        continue;
    pthread_sigmask(SIG_SETMASK, program_mask, NULL);
    errno = saved_errno;
}
