/* <hywait/cuda.h>: a wait for an event orders no streams that the program did not. */
#include "tests/simgpu/cuda/fixture.h"
#include "tests/support/each.h"

#include "engine/os/os.h"

#include <hywait/cuda.h>
#include <hywait/hywait.h>

#define WAITS 20

TestSuite(warm_up, .timeout = 120);

TEST_EACH(warm_up, is_recorded_only_on_a_non_blocking_stream, 3)
{
    open_simulated();
    hywait__os_simulate(the.sim->simulate(1));
    CUstream stream = (CUstream[]){the.apart, the.blocking, CU_STREAM_LEGACY}[*each];
    hywait_queue *queue;
    CHECK_EQUAL(hywait_cuda_attach(stream, NULL, &queue), 0);
    for (int i = 0; i < WAITS; i++) {
        OK(busy(stream, 100 * MS));
        OK(cuEventRecord(the.event, stream));
        CHECK_EQUAL(hywait_cuda_name_work(queue, the.event, "step", 0), 0);
        CHECK_EQUAL(hywait_cuda_wait(the.event, HYWAIT_FOREVER, NULL, NULL), 0);
    }
    CHECK_EQUAL(the.sim->counters().events > WAITS, stream == the.apart);
    hywait_detach(queue);
    close_fixture();
}
