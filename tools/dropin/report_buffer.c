/*
 * The buffer is System V memory. Unlike a file or a memfd it needs no descriptor, is exempt from
 * `ulimit -f`, and goes away with the last process that has it.
 */
#include "tools/dropin/report_buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/shm.h>
#include <time.h>
#include <unistd.h>

#include "engine/internal.h"

#define VARIABLE HYWAIT__REPORT_BUFFER_VARIABLE
#define MAGIC UINT64_C(0x6879776169740003)

static struct report_buffer *attach(int id)
{
    void *memory = shmat(id, NULL, 0);
    return (intptr_t)memory == -1 ? NULL : memory;
}

struct report_buffer *report_create(const char *program)
{
    int id = shmget(IPC_PRIVATE, sizeof(struct report_buffer), 0600 | SHM_NORESERVE);
    struct report_buffer *buffer = id < 0 ? NULL : attach(id);
    /* Linux still lets children attach it. */
    if (id >= 0)
        shmctl(id, IPC_RMID, NULL);
    if (!buffer)
        return NULL;
    buffer->magic = MAGIC;
    buffer->creator = getpid();
    snprintf(buffer->program, sizeof buffer->program, "%s", program);
    buffer->started_ns = hywait__now();
    time_t now = time(NULL);
    strftime(buffer->started_at, sizeof buffer->started_at, "%Y-%m-%dT%H:%M:%SZ",
             gmtime_r(&now, &(struct tm){0}));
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
