/* Makes very many waits, and fails unless memory and descriptors stay flat after a warm-up. */
#include "tests/soak/rounds.h"
#include "tests/support/descriptors.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define STAGES 10
#define WARM_UP_STAGES 2
#define SLEEPERS 3 /* This thread and the watcher's two open a ring when they need it. */
/* The engine's tables fill up to their bounds; a real driver keeps pools of its own. */
#define HEAP_SLACK_KIB 256
#define DRIVER_SLACK_KIB 4096
#define RESIDENT_SLACK_KIB 4096

struct usage {
    long heap_kib, resident_kib;
    int rings, other_descriptors;
};

static long resident_kib(void)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fgets(line, sizeof line, file));
    fclose(file);
    return strtol(line + strcspn(line, " "), NULL, 10) * (sysconf(_SC_PAGESIZE) / 1024);
}

static struct usage measure(void)
{
    struct mallinfo2 heap = mallinfo2();
    int rings = count_descriptors(RING_DESCRIPTOR);
    return (struct usage){(long)(heap.uordblks + heap.hblkhd) / 1024, resident_kib(), rings,
                          count_descriptors("") - rings};
}

/* A sanitizer's allocator holds on to freed memory, and looks for leaks by itself. */
static bool is_flat(struct usage warm, struct usage last, long driver_kib)
{
    return last.other_descriptors == warm.other_descriptors && last.rings <= SLEEPERS &&
           (SANITIZED ||
            (last.heap_kib - warm.heap_kib <= HEAP_SLACK_KIB + driver_kib &&
             last.resident_kib - warm.resident_kib <= RESIDENT_SLACK_KIB + driver_kib));
}

static bool soak(const struct rig *rig, int64_t count)
{
    struct usage warm = {0}, usage = {0};
    int64_t waits = 0, began_ns = rig_now();
    printf("%12s %10s %10s %13s %12s\n", "waits", "seconds", "heap KiB", "resident KiB",
           "descriptors");
    rounds_begin(rig);
    for (int stage = 1; stage <= STAGES; stage++) {
        while (waits < count - count / STAGES * (STAGES - stage))
            waits += rounds_play_one();
        usage = measure();
        warm = stage == WARM_UP_STAGES ? usage : warm;
        printf("%12" PRId64 " %10.1f %10ld %13ld %12d\n", waits,
               (double)(rig_now() - began_ns) / SECOND, usage.heap_kib, usage.resident_kib,
               usage.rings + usage.other_descriptors);
        fflush(stdout);
    }
    rounds_end();
    return is_flat(warm, usage, rig->sim ? 0 : DRIVER_SLACK_KIB);
}

int main(int argc, char **argv)
{
    bool on_gpu = argc == 3 && strcmp(argv[1], "--gpu") == 0;
    char *rest = NULL;
    int64_t count = argc == 2 + on_gpu ? strtoll(argv[argc - 1], &rest, 10) : 0;
    if (count < STAGES || *rest) {
        fputs("Usage: soak [--gpu] WAITS\n"
              "Makes 10 or more waits, in simulated time or on the loader's first GPU.\n",
              stderr);
        return 2;
    }
    struct rig rig = on_gpu ? rig_open_gpu() : rig_open_simulated("", 1);
    char name[256] = "";
    REQUIRE_OK(clGetDeviceInfo(rig.device, CL_DEVICE_NAME, sizeof name - 1, name, NULL));
    printf("%s, in %s time\n", name, on_gpu ? "real" : "simulated");
    bool flat = soak(&rig, count);
    rig_close(&rig);
    puts(flat ? "Memory and descriptors are flat." : "Memory or descriptors have grown.");
    return flat ? EXIT_SUCCESS : EXIT_FAILURE;
}
