/* A library whose constructor, under the loader's lock, waits for a thread that calls CUDA. */
#include "engine/cuda/cuda_api.h"

#include <pthread.h>
#include <stdio.h>

static void *call(void *unused)
{
    printf("thread gives %d\n", cuCtxSynchronize());
    return unused;
}

__attribute__((constructor)) static void start(void)
{
    pthread_t thread;
    printf("constructor gives %d\n", cuStreamSynchronize(NULL));
    if (pthread_create(&thread, NULL, call, NULL) == 0)
        pthread_join(thread, NULL);
}
