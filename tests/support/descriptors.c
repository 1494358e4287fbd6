#include "tests/support/descriptors.h"

#include "tests/support/rig.h"

#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int scan(const char *name_part, int *last)
{
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[PATH_MAX] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
            strstr(target, name_part)) {
            count++;
            *last = (int)strtol(entry->d_name, NULL, 10);
        }
    }
    closedir(folder);
    return count;
}

int count_descriptors(const char *name_part)
{
    return scan(name_part, &(int){0});
}

int count_status_pages(void)
{
    return count_descriptors("/memfd:hywait ") + count_descriptors("/dev/shm/#");
}

int find_descriptor(const char *name_part)
{
    int last = -1;
    scan(name_part, &last);
    return last;
}
