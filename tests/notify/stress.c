/*
 * Threads add, cancel, drain, close and release at once, on queues that they share. Every entry
 * that was accepted must complete exactly once. A plain program,
 * so that it runs under ThreadSanitizer.
 */
#include "tests/notify/loop.h"
#include "tools/common/random.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#define ROUNDS 30
#define ADDERS 3
#define ADDS 100
#define ENTRIES ((size_t)ADDERS * ADDS)

struct entry {
    _Atomic hywait_ticket ticket;
    atomic_bool is_callback, accepted, cancelled;
    atomic_int completions, destructions;
    _Atomic cl_int status;
};

struct round {
    hywait_port *port;
    atomic_size_t next_entry;
    atomic_int callbacks, destructions;
    atomic_bool closed;
    struct entry entries[ENTRIES];
};

static struct rig rig;
static cl_command_queue queues[3];
static struct round rounds[ROUNDS];
static struct round *current;

static void on_end(cl_event event, cl_int status, void *data)
{
    struct entry *entry = data;
    REQUIRE(status == HYWAIT_CANCELLED || rig_status(event) == status);
    entry->status = status;
    entry->completions++;
}

static void on_destroy(void *data)
{
    struct entry *entry = data;
    REQUIRE(entry->completions == 1);
    entry->destructions++;
    current->destructions++;
}

static void add_one(uint64_t *random)
{
    size_t index = current->next_entry++;
    struct entry *entry = &current->entries[index];
    bool is_user_event = random_next(random) % 8 == 0;
    cl_event event = is_user_event ? rig_user_event(&rig)
                                   : rig_run(&rig, queues[random_next(random) % COUNT_OF(queues)],
                                             rig_random_between(random, US, 100 * US));
    hywait_ticket ticket = 0;
    entry->is_callback = random_next(random) % 3 == 0;
    int error = entry->is_callback ? hywait_on_event(event, on_end, entry, on_destroy, &ticket)
                                   : hywait_port_add(current->port, event, index, &ticket);
    REQUIRE(!error || (error == -ESHUTDOWN && !entry->is_callback));
    current->callbacks += entry->is_callback;
    entry->accepted = !error;
    entry->ticket = ticket;
    if (is_user_event)
        open_gate(event, CL_COMPLETE);
    else
        clReleaseEvent(event);
}

static void cancel_a_recent_one(uint64_t *random)
{
    struct entry *entry =
        &current->entries[(current->next_entry + ENTRIES - random_next(random) % 8) % ENTRIES];
    hywait_ticket ticket = entry->ticket;
    int error = entry->is_callback ? hywait_callback_cancel(ticket)
                                   : hywait_port_cancel(current->port, ticket);
    REQUIRE(!error || error == -ENOENT);
    if (!error)
        REQUIRE(!atomic_exchange(&entry->cancelled, true));
}

static void *add(void *seed)
{
    uint64_t random = *(uint64_t *)seed;
    for (int i = 0; i < ADDS; i++) {
        add_one(&random);
        if (random_next(&random) % 3 == 0)
            cancel_a_recent_one(&random);
        if (random_next(&random) % 8 == 0)
            rig_sleep(200 * US);
    }
    return NULL;
}

static void *drain(void *unused)
{
    for (bool closed = false, empty = false; !(closed && empty);) {
        struct hywait_completion done[8];
        closed = current->closed;
        is_readable(hywait_port_fd(current->port), 1);
        int count = hywait_port_drain(current->port, done, COUNT_OF(done));
        REQUIRE(count >= 0);
        empty = count == 0;
        for (int i = 0; i < count; i++) {
            current->entries[done[i].user_data].status = done[i].status;
            current->entries[done[i].user_data].completions++;
        }
    }
    return unused;
}

static void play(struct round *round, uint64_t seed)
{
    current = round;
    round->port = open_port(seed % 2);
    pthread_t threads[ADDERS + 2];
    uint64_t seeds[COUNT_OF(threads)];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        seeds[i] = random_next(&seed);
        REQUIRE_OK(pthread_create(&threads[i], NULL, i < ADDERS ? add : drain, &seeds[i]));
    }
    size_t close_at = ENTRIES / 2 + random_next(&seed) % (ENTRIES / 2);
    while (round->next_entry < close_at)
        rig_sleep(100 * US);
    hywait_port_close(round->port);
    round->closed = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        REQUIRE_OK(pthread_join(threads[i], NULL));
    hywait_port_destroy(round->port);
    await_count(&round->destructions, round->callbacks);
}

int main(void)
{
    rig = rig_open("lazy");
    for (size_t i = 0; i < COUNT_OF(queues); i++)
        queues[i] = rig_queue(&rig, i ? 0 : CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    for (size_t i = 0; i < ROUNDS; i++)
        play(&rounds[i], i);
    for (size_t i = 0; i < COUNT_OF(queues); i++) {
        clFinish(queues[i]);
        clReleaseCommandQueue(queues[i]);
    }
    close_after_watcher(&rig);

    int completed = 0, cancelled = 0;
    for (size_t i = 0; i < ROUNDS * ENTRIES; i++) {
        struct entry *entry = &rounds[i / ENTRIES].entries[i % ENTRIES];
        REQUIRE(entry->completions == entry->accepted);
        REQUIRE(entry->destructions == entry->is_callback);
        REQUIRE(!entry->cancelled || entry->status == HYWAIT_CANCELLED);
        completed += entry->accepted && entry->status == CL_COMPLETE;
        cancelled += entry->cancelled;
    }
    printf("%d entries completed and %d were cancelled, each once\n", completed, cancelled);
    REQUIRE(completed > 0 && cancelled > 0);
    return 0;
}
