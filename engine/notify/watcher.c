/*
 * Two roles, watching and running errands, pass between two threads. Waking a thread from deep idle
 * takes 20 to 100 us, so a watcher with nothing left to watch gives up that role and runs the
 * errands itself; the other thread takes over if an entry comes meanwhile.
 *
 * No change is missed: `changed` is set under the lock, and the watcher clears it, and resets its
 * token, under the lock before each pass. So a later change triggers the token, which ends the
 * wait, or finds the role vacant and signals a thread.
 */
#include "engine/notify/watcher.h"

#include "engine/core/wait.h"
#include "engine/os/error.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_STOP_NS HYWAIT__SECOND

enum role {
    OUTSIDER,
    WATCHING,
    RUNNING_ERRANDS
};

static struct crew {
    pthread_mutex_t lock;
    pthread_cond_t vacancy;
    hywait_cancel interruption;
    STAILQ_HEAD(, hywait__errand) errands;
    _Atomic uint32_t threads; /* Changed under the lock. */
    bool changed, watching, running_errands, stopping;
    bool stopped; /* The tracker is closed and empty. */
} crew;

static struct hywait__tracker tracker;
static unsigned generation;
static bool exit_hooked;
static _Thread_local enum role role;

static bool errands_want_a_thread(void)
{
    return !STAILQ_EMPTY(&crew.errands) && !crew.running_errands;
}

static void on_change(struct hywait__tracker *changed, int64_t by_ns)
{
    (void)changed;
    pthread_mutex_lock(&crew.lock);
    crew.changed = true;
    bool watching = crew.watching;
    pthread_mutex_unlock(&crew.lock);
    if (watching)
        hywait__cancel_by(&crew.interruption, by_ns);
    else
        pthread_cond_signal(&crew.vacancy);
}

static void reset(void)
{
    crew = (struct crew){.lock = PTHREAD_MUTEX_INITIALIZER, .vacancy = PTHREAD_COND_INITIALIZER};
    STAILQ_INIT(&crew.errands);
    hywait__tracker_init(&tracker, on_change);
    role = OUTSIDER;
    generation++;
}

static void set_up(void)
{
    reset();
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
        if (tracker.watches[i]->status <= CL_COMPLETE)
            return true;
    return false;
}

static void wind_up(void)
{
    while (hywait__tracker_poll(&tracker) && any_watch_is_final())
        continue;
    hywait__tracker_close(&tracker, NULL);
    hywait__tracker_serve(&tracker);
}

/* One pass, and the wait after it. False if there was nothing to wait for. */
static bool serve_and_wait(void)
{
    if (!hywait__tracker_serve(&tracker))
        return false;
    pthread_mutex_lock(&crew.lock);
    bool hand_over = errands_want_a_thread();
    pthread_mutex_unlock(&crew.lock);
    if (hand_over)
        pthread_cond_signal(&crew.vacancy);
    for (size_t i = 0; i < tracker.watch_count; i++)
        tracker.watches[i]->relayed = true;
    if (hywait__wait_loop(tracker.watches, tracker.watch_count, tracker.due_ns,
                          &crew.interruption) == -ENOMEM)
        hywait__futex_sleep(&crew.threads, crew.threads, hywait__now() + HYWAIT__RETRY_NS);
    return true;
}

/* Each role begins and ends with the lock held. */
static void watch(void)
{
    role = WATCHING;
    crew.watching = true;
    for (bool pending = true; !crew.stopped && (pending || crew.changed);) {
        bool stopping = crew.stopping;
        crew.changed = false;
        hywait_cancel_reset(&crew.interruption);
        pthread_mutex_unlock(&crew.lock);
        if (stopping)
            wind_up();
        else
            pending = serve_and_wait();
        pthread_mutex_lock(&crew.lock);
        crew.stopped = stopping;
    }
    crew.watching = false;
}

static void run_errand(void)
{
    struct hywait__errand *errand = STAILQ_FIRST(&crew.errands);
    STAILQ_REMOVE_HEAD(&crew.errands, link);
    role = RUNNING_ERRANDS;
    crew.running_errands = true;
    pthread_mutex_unlock(&crew.lock);
    errand->run(errand);
    pthread_mutex_lock(&crew.lock);
    crew.running_errands = false;
}

static void *work(void *unused)
{
    pthread_mutex_lock(&crew.lock);
    while (!crew.stopped || errands_want_a_thread()) {
        if (crew.changed && !crew.watching && !crew.stopped)
            watch();
        else if (errands_want_a_thread())
            run_errand();
        else
            pthread_cond_wait(&crew.vacancy, &crew.lock);
    }
    crew.threads--;
    pthread_cond_signal(&crew.vacancy);
    pthread_mutex_unlock(&crew.lock);
    hywait__futex_wake(&crew.threads);
    return unused;
}

int hywait__watcher_start(bool for_errands)
{
    uint32_t needed = for_errands ? 2 : 1;
    int error = 0;
    hywait__watcher_tracker();
    if (crew.threads >= needed)
        return 0;
    pthread_mutex_lock(&crew.lock);
    /* The driver is loaded by now, so this handler runs before its own. */
    exit_hooked = exit_hooked || atexit(hywait__watcher_stop) == 0;
    while (!error && !crew.stopping && crew.threads < needed) {
        error = hywait__start_thread("hywait-watcher", work, NULL);
        crew.threads += !error;
    }
    bool stopping = crew.stopping;
    pthread_mutex_unlock(&crew.lock);
    if (stopping)
        return hywait__fail(ESHUTDOWN, "the process is exiting");
    return error ? hywait__fail(-error, "cannot start the watcher: %s", strerror(-error)) : 0;
}

void hywait__watcher_send(struct hywait__errand *errand)
{
    pthread_mutex_lock(&crew.lock);
    if (crew.threads == 0) {
        pthread_mutex_unlock(&crew.lock);
        errand->run(errand);
        return;
    }
    STAILQ_INSERT_TAIL(&crew.errands, errand, link);
    bool wake = role != WATCHING && !crew.running_errands; /* The watcher sees to its own. */
    pthread_mutex_unlock(&crew.lock);
    if (wake)
        pthread_cond_signal(&crew.vacancy);
}

void hywait__watcher_stop(void)
{
    hywait__watcher_tracker();
    pthread_mutex_lock(&crew.lock);
    bool again = crew.stopping;
    crew.stopping = true;
    /* A callback that calls exit() never returns, so the other thread must run the rest. */
    uint32_t staying = role == RUNNING_ERRANDS;
    if (staying)
        crew.running_errands = false;
    pthread_mutex_unlock(&crew.lock);
    if (again)
        return;
    on_change(&tracker, 0);
    int64_t deadline_ns = hywait__now() + LONGEST_STOP_NS;
    for (uint32_t threads; (threads = crew.threads) > staying && hywait__now() < deadline_ns;)
        hywait__futex_sleep(&crew.threads, threads, deadline_ns);
}
