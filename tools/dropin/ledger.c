#include "tools/dropin/ledger.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "engine/os/os.h"

#define VARIABLE "HYWAIT_LEDGER"
#define MAGIC UINT64_C(0x6879776169740001)

static struct ledger *map_ledger(int fd)
{
    void *memory = mmap(NULL, sizeof(struct ledger), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

/* Children find it through /proc, so they inherit no descriptor, and no file is left behind. */
struct ledger *ledger_create(void)
{
    int fd = memfd_create("hywait-ledger", MFD_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct ledger *ledger = ftruncate(fd, sizeof *ledger) == 0 ? map_ledger(fd) : NULL;
    if (!ledger) {
        close(fd);
        return NULL;
    }
    ledger->magic = MAGIC;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), fd);
    setenv(VARIABLE, path, 1);
    return ledger;
}

struct ledger *ledger_join(void)
{
    /* The owner may be gone, and its numbers now those of some other file. */
    const char *path = secure_getenv(VARIABLE);
    struct stat file;
    if (!path || stat(path, &file) != 0 || file.st_size != sizeof(struct ledger))
        return NULL;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return NULL;
    struct ledger *ledger = map_ledger(fd);
    close(fd);
    if (!ledger || ledger->magic == MAGIC)
        return ledger;
    munmap(ledger, sizeof *ledger);
    return NULL;
}

int64_t ledger_spared_ns(const struct hywait_stats *stats)
{
    int64_t idle_ns = hywait__min(stats->slept_ns, stats->waited_ns - stats->cpu_ns);
    return stats->driver_wait_spins ? hywait__max(idle_ns, 0) : 0;
}
