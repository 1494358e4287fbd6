#include "tests/safety/threads.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

static atomic_int started;

__attribute__((visibility("default"))) int pthread_create(pthread_t *newthread,
                                                          const pthread_attr_t *attr,
                                                          void *(*start_routine)(void *), void *arg)
{
    __typeof__(&pthread_create) create = dlsym(RTLD_NEXT, "pthread_create");
    started++;
    return create(newthread, attr, start_routine, arg);
}

int threads_started(void)
{
    return started;
}
