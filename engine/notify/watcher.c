/*
 * Two roles, watching and running work items, pass between two threads. Waking a thread from deep
 * idle takes 20 to 100 us, so a watcher with nothing left to watch gives up that role and runs the
 * work itself; the other thread takes over if an entry comes meanwhile.
 *
 * No change is missed: `changed` is set under the lock, and the watcher clears it, and resets its
 * token, under the lock before each pass. So a later change triggers the token, which ends the
 * wait, or finds the role vacant and signals a thread.
 *
 * A process whose main thread has exited lives as long as any other does. So the threads leave when
 * they are idle and every client, a thread of the program's that has used them, has exited.
 */
#include "engine/notify/watcher.h"

#include "engine/os/error.h"
#include "engine/os/process.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_STOP_NS HYWAIT__SECOND

enum role {
    OUTSIDER,
    CLIENT,
    WATCHING,
    WORKING
};

static struct workers {
    struct hywait__lock lock;
    struct hywait__condition vacancy;
    hywait_cancel interruption;
    STAILQ_HEAD(, hywait__work_item) items;
    _Atomic uint32_t threads; /* Changed under the lock. */
    unsigned clients;
    bool changed, watching, working, stopping;
    bool stopped; /* The tracker is closed and empty. */
} workers;

static struct hywait__tracker tracker;
static unsigned generation;
static bool exit_hooked, has_client_key;
static pthread_key_t client_key;
static _Thread_local enum role role;

static bool work_wants_a_thread(void)
{
    return !STAILQ_EMPTY(&workers.items) && !workers.working;
}

static void on_change(struct hywait__tracker *changed, int64_t by_ns)
{
    (void)changed;
    hywait__lock(&workers.lock);
    workers.changed = true;
    bool watching = workers.watching;
    hywait__unlock(&workers.lock);
    if (watching)
        hywait__cancel_by(&workers.interruption, by_ns);
    else
        hywait__condition_signal(&workers.vacancy);
}

static void reset(void)
{
    workers = (struct workers){.items = STAILQ_HEAD_INITIALIZER(workers.items)};
    tracker.lock = (struct hywait__lock){0};
    tracker.spare_bells = NULL;
    hywait__tracker_init(&tracker, on_change, true);
    role = OUTSIDER;
    generation++;
}

static void lose_client(void *unused)
{
    (void)unused;
    hywait__lock(&workers.lock);
    workers.clients -= role == CLIENT;
    role = OUTSIDER;
    hywait__unlock(&workers.lock);
    hywait__condition_signal(&workers.vacancy);
}

static void set_up(void)
{
    reset();
    has_client_key = pthread_key_create(&client_key, lose_client) == 0;
    pthread_atfork(NULL, NULL, reset);
}

struct hywait__tracker *hywait__watcher_tracker(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    return &tracker;
}

unsigned hywait__watcher_generation(void)
{
    hywait__watcher_tracker();
    return generation;
}

static bool any_watch_is_final(void)
{
    for (size_t i = 0; i < tracker.watch_count; i++)
        if (hywait__watch_is_final(tracker.watches[i]))
            return true;
    return false;
}

static void wind_up(void)
{
    hywait__tracker_hasten_all(&tracker);
    while (hywait__tracker_serve(&tracker, true) && (any_watch_is_final() || tracker.due_ns == 0))
        continue;
    hywait__tracker_close(&tracker, NULL);
    while (hywait__tracker_serve(&tracker, false) && tracker.due_ns == 0)
        continue;
}

/* One pass, and the wait after it. False if there was nothing to wait for. */
static bool serve_and_wait(void)
{
    bool pending = hywait__tracker_serve(&tracker, false);
    hywait__lock(&workers.lock);
    bool needs_help = (pending || workers.changed) && work_wants_a_thread();
    hywait__unlock(&workers.lock);
    if (needs_help)
        hywait__condition_signal(&workers.vacancy);
    if (pending && hywait__wait_loop(tracker.watches, tracker.watch_count, tracker.due_ns,
                                     &workers.interruption) == -ENOMEM)
        hywait__futex_sleep(&workers.threads, workers.threads, hywait__now() + HYWAIT__RETRY_NS);
    return pending;
}

/* Each role begins and ends with the lock held. */
static void watch(void)
{
    role = WATCHING;
    workers.watching = true;
    for (bool pending = true; !workers.stopped && (pending || workers.changed);) {
        bool stopping = workers.stopping;
        workers.changed = false;
        hywait_cancel_reset(&workers.interruption);
        hywait__unlock(&workers.lock);
        if (stopping)
            wind_up();
        else
            pending = serve_and_wait();
        hywait__lock(&workers.lock);
        workers.stopped = stopping;
    }
    workers.watching = false;
}

static void run_work_item(void)
{
    struct hywait__work_item *item = STAILQ_FIRST(&workers.items);
    STAILQ_REMOVE_HEAD(&workers.items, link);
    role = WORKING;
    workers.working = true;
    hywait__unlock(&workers.lock);
    item->run(item);
    hywait__lock(&workers.lock);
    workers.working = false;
}

static void *work(void *unused)
{
    hywait__lock(&workers.lock);
    while (!workers.stopped || work_wants_a_thread()) {
        if (workers.changed && !workers.watching && !workers.stopped) {
            if (work_wants_a_thread())
                hywait__condition_signal(&workers.vacancy);
            watch();
        } else if (work_wants_a_thread()) {
            run_work_item();
        } else if (workers.clients || workers.watching || workers.working) {
            hywait__condition_wait(&workers.vacancy, &workers.lock, HYWAIT_FOREVER);
        } else {
            break;
        }
    }
    workers.threads--;
    hywait__unlock(&workers.lock);
    hywait__condition_signal(&workers.vacancy);
    hywait__futex_wake(&workers.threads);
    return unused;
}

/* The threads then stay for as long as the caller does. */
static int start_threads(uint32_t needed)
{
    int error = 0;
    hywait__watcher_tracker();
    if (role != OUTSIDER && workers.threads >= needed)
        return 0;
    hywait__lock(&workers.lock);
    if (role == OUTSIDER) {
        role = CLIENT;
        workers.clients++;
        if (has_client_key)
            pthread_setspecific(client_key, &workers);
    }
    /* The driver is loaded by now, so this handler runs before its own. */
    exit_hooked = exit_hooked || atexit(hywait__watcher_stop) == 0;
    while (!error && !workers.stopping && workers.threads < needed) {
        error = hywait__start_thread("hywait-watcher", work, NULL);
        workers.threads += !error;
    }
    bool stopping = workers.stopping;
    hywait__unlock(&workers.lock);
    if (stopping)
        return hywait__fail(ESHUTDOWN, "the process is exiting");
    return error ? hywait__fail(-error, "cannot start the watcher: %s", strerror(-error)) : 0;
}

int hywait__watcher_add(struct hywait__entry *entry, const struct hywait__target *target,
                        hywait_ticket *ticket, bool sends_work)
{
    int error = start_threads(sends_work ? 2 : 1);
    return error ? error : hywait__tracker_add(&tracker, entry, target, ticket);
}

void hywait__watcher_send(struct hywait__work_item *item)
{
    start_threads(2);
    hywait__lock(&workers.lock);
    if (workers.threads == 0) {
        hywait__unlock(&workers.lock);
        item->run(item);
        return;
    }
    STAILQ_INSERT_TAIL(&workers.items, item, link);
    bool wake = role != WATCHING && !workers.working; /* The watcher sees to its own. */
    hywait__unlock(&workers.lock);
    if (wake)
        hywait__condition_signal(&workers.vacancy);
}

void hywait__watcher_stop(void)
{
    hywait__watcher_tracker();
    hywait__lock(&workers.lock);
    bool again = workers.stopping;
    workers.stopping = true;
    /* A callback that calls exit() never returns, so the other thread must run the rest. */
    uint32_t staying = role == WORKING && workers.threads;
    if (staying)
        workers.working = false;
    hywait__unlock(&workers.lock);
    if (again)
        return;
    on_change(&tracker, 0);
    int64_t deadline_ns = hywait__now() + LONGEST_STOP_NS;
    for (uint32_t threads; (threads = workers.threads) > staying && hywait__now() < deadline_ns;)
        hywait__futex_sleep(&workers.threads, threads, deadline_ns);
}
