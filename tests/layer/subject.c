#include "tests/layer/subject.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HANG_SECONDS 150

void launch(const struct rig *rig, cl_command_queue queue, int64_t duration_ns)
{
    cl_kernel kernel = rig_busy_kernel(rig, "busy", duration_ns);
    REQUIRE_OK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){1}, NULL, 0, NULL, NULL));
    REQUIRE_OK(clReleaseKernel(kernel));
}

cl_uint read_word(cl_command_queue queue, cl_mem buffer)
{
    cl_uint word = 0;
    REQUIRE_OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof word, &word, 0, NULL, NULL));
    return word;
}

static const struct story *find_story(const char *name)
{
    const struct story *const lists[] = {wait_stories, order_stories, life_stories,
                                         release_stories};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct story *story = lists[i]; story->name; story++)
            if (strcmp(story->name, name) == 0)
                return story;
    rig_abort(__FILE__, __LINE__, name, 0);
}

int main(int argc, char **argv)
{
    static struct rig rig; /* Left open, as many programs do, and for exit handlers. */
    REQUIRE(argc > 1);
    alarm(HANG_SECONDS);
    rig = rig_open(argc > 2 ? argv[2] : "");
    find_story(argv[1])->tell(&rig, argc > 3 ? strtol(argv[3], NULL, 10) : 8);
    return EXIT_SUCCESS;
}
