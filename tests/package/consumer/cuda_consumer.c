/* It runs on the simulated driver, which is not initialised, and so must refuse the stream. */
#include <hywait/cuda.h>

#include <errno.h>
#include <stdio.h>

int main(void)
{
    hywait_queue *queue;
    int error = hywait_cuda_attach(NULL, NULL, &queue);
    if (error != -EINVAL)
        fprintf(stderr, "attaching gave %d: %s\n", error, hywait_last_error());
    return error != -EINVAL;
}
