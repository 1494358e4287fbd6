/* drivers_loop: finishes short kernels one at a time on the loader's first device, and times them.
 */
#include "tests/support/rig.h"

#include <stdio.h>
#include <stdlib.h>

#define KERNEL_NS (10 * US)
#define WARM_UP_NS (100 * MS)
#define MEASURED_NS (400 * MS)

static long run_for(const struct rig *rig, cl_kernel kernel, int64_t duration_ns)
{
    long kernels = 0;
    for (int64_t until_ns = rig_now() + duration_ns; rig_now() < until_ns; kernels++) {
        REQUIRE_OK(
            clEnqueueNDRangeKernel(rig->queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
        REQUIRE_OK(clFinish(rig->queue));
    }
    return kernels;
}

int main(void)
{
    struct rig rig = rig_open_listed();
    cl_kernel kernel = rig_busy_kernel(&rig, "busy", KERNEL_NS);
    run_for(&rig, kernel, US); /* Some drivers compile at the first launch. */
    run_for(&rig, kernel, WARM_UP_NS);
    int64_t start_ns = rig_now(), start_cpu_ns = rig_cpu_ns();
    double kernels = (double)run_for(&rig, kernel, MEASURED_NS);
    printf("%.1f kernels/s, %.0f ns of CPU each\n",
           kernels * SECOND / (double)(rig_now() - start_ns),
           (double)(rig_cpu_ns() - start_cpu_ns) / kernels);
    REQUIRE_OK(clReleaseKernel(kernel));
    rig_close(&rig);
    return EXIT_SUCCESS;
}
