/* Prints what it gets by the names of namesake.c. It is built as a library and as a program. */
#include "tests/cuda/namesake.h"

#include <stdio.h>

__attribute__((weak, visibility("default"))) int cuEventSynchronize(void *event);

__attribute__((constructor)) static void use_names(void)
{
    printf("pointer %s, weak name %s\n", cuStreamSynchronize ? "set" : "unset",
           cuEventSynchronize ? "set" : "unset");
    printf("function gives %d, preset pointer %d\n", cuCtxSynchronize(), cuStreamQuery(NULL));
    load_driver();
    printf("driver gives %d\n", cuStreamSynchronize(NULL));
}

int main(void)
{
    return 0;
}
