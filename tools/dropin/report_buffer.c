/*
 * The buffer is System V memory. Unlike a file or a memfd it needs no descriptor, is exempt from
 * `ulimit -f`, and goes away with the last process that has it.
 */
#include "tools/dropin/report_buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>

#include "engine/internal.h"

#define VARIABLE "HYWAIT_REPORT_BUFFER"
#define MAGIC UINT64_C(0x6879776169740002)

static struct report_buffer *attach(int id)
{
    void *memory = shmat(id, NULL, 0);
    return (intptr_t)memory == -1 ? NULL : memory;
}

struct report_buffer *report_create(void)
{
    int id = shmget(IPC_PRIVATE, sizeof(struct report_buffer), 0600 | SHM_NORESERVE);
    struct report_buffer *buffer = id < 0 ? NULL : attach(id);
    /* Linux still lets children attach it. */
    if (id >= 0)
        shmctl(id, IPC_RMID, NULL);
    if (!buffer)
        return NULL;
    buffer->magic = MAGIC;
    char text[16];
    snprintf(text, sizeof text, "%d", id);
    setenv(VARIABLE, text, 1);
    return buffer;
}

struct report_buffer *report_join(void)
{
    /* The owner may be gone, and its number now that of some other memory. */
    const char *text = secure_getenv(VARIABLE);
    int id = text ? (int)strtol(text, NULL, 10) : -1;
    struct shmid_ds memory;
    if (id < 0 || shmctl(id, IPC_STAT, &memory) != 0 ||
        memory.shm_segsz != sizeof(struct report_buffer))
        return NULL;
    struct report_buffer *buffer = attach(id);
    if (!buffer || buffer->magic == MAGIC)
        return buffer;
    shmdt(buffer);
    return NULL;
}

int64_t report_spared_ns(const struct hywait_stats *stats)
{
    int64_t idle_ns = hywait__min(stats->slept_ns, stats->waited_ns - stats->cpu_ns);
    return stats->driver_wait_spins ? hywait__max(idle_ns - stats->overslept_ns, 0) : 0;
}
