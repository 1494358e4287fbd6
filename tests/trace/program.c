/* An OpenCL program that knows nothing of hywait: trace_program WAITS [COMMAND] */
#include "tests/support/rig.h"

#include <stdlib.h>

int main(int argc, char **argv)
{
    REQUIRE(argc >= 2);
    struct rig rig = rig_open("");
    for (long i = strtol(argv[1], NULL, 10); i > 0; i--) {
        clReleaseEvent(rig_run(&rig, rig.queue, 1 * MS));
        REQUIRE_OK(clFinish(rig.queue));
    }
    if (argc > 2)
        REQUIRE_OK(system(argv[2]));
    rig_close(&rig);
    return 0;
}
