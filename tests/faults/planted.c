/* Scripts that mishandle a failure on purpose. The injection must catch each of them. */
#include "tests/faults/fault.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

static bool runs_out_of_memory(void)
{
    fault_arm();
    void *volatile memory = malloc(1);
    bool ran_out = !memory;
    fault_lift();
    free(memory);
    return ran_out;
}

static void leak_memory(void)
{
    static void *volatile kept;
    /* Several, as a stale pointer to the last may linger on the stack. */
    for (int i = runs_out_of_memory() ? 8 : 0; i > 0; i--)
        kept = malloc(1);
    if (kept)
        kept = NULL;
}

static void leak_descriptor(void)
{
    if (runs_out_of_memory())
        eventfd(0, EFD_CLOEXEC);
}

static void hang(void)
{
    if (runs_out_of_memory()) {
        ualarm(1000, 0);
        pause();
    }
}

int main(void)
{
    static const struct script scripts[] = {
#ifndef __SANITIZE_THREAD__ /* Which excludes LeakSanitizer. */
        {"leaks memory", leak_memory},
#endif
        {"leaks a descriptor", leak_descriptor},
        {"hangs", hang}};
    (void)leak_memory;
    /* Each has one place, where the fault strikes in two ways: once, and for good. */
    for (size_t i = 0; i < COUNT_OF(scripts); i++)
        REQUIRE(fault_explore(&scripts[i], 1) == 2);
    return EXIT_SUCCESS;
}
