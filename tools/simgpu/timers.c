/* The lock, what is due when, and the passing of real time. */
#include "tools/simgpu/driver.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

struct timer {
    int64_t when_ns;
    uint64_t order; /* Breaks ties, first come first served. */
    void (*run)(void *argument);
    void *argument;
};

/* A binary heap for each agenda. */
static struct heap {
    struct timer *timers;
    size_t count, room;
} heaps[SIM_AGENDAS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t disturbed;
static pthread_cond_t thread_needed;
static atomic_uint disturbances; /* For those who spin, and so miss the condition. */
static bool thread_started;
static bool in_callback; /* In simulated time, callbacks must not nest. */
static _Thread_local bool is_driver_thread;

static bool is_before(const struct timer *a, const struct timer *b)
{
    return a->when_ns != b->when_ns ? a->when_ns < b->when_ns : a->order < b->order;
}

static void sift_up(struct heap *heap, size_t hole, struct timer timer)
{
    for (; hole > 0 && is_before(&timer, &heap->timers[(hole - 1) / 2]); hole = (hole - 1) / 2)
        heap->timers[hole] = heap->timers[(hole - 1) / 2];
    heap->timers[hole] = timer;
}

void sim_schedule(enum sim_agenda agenda, int64_t when_ns, void (*run)(void *), void *argument)
{
    static uint64_t order;
    struct heap *heap = &heaps[agenda];
    if (heap->count == heap->room) {
        heap->room = 2 * heap->room + 16;
        heap->timers = reallocarray(heap->timers, heap->room, sizeof *heap->timers);
        if (!heap->timers)
            sim_abort("out of memory");
    }
    sift_up(heap, heap->count++, (struct timer){when_ns, order++, run, argument});
}

static struct timer take_first(enum sim_agenda agenda)
{
    struct heap *heap = &heaps[agenda];
    struct timer first = heap->timers[0];
    struct timer last = heap->timers[--heap->count];
    size_t hole = 0;
    for (size_t child = 1; child < heap->count; hole = child, child = 2 * child + 1) {
        if (child + 1 < heap->count && is_before(&heap->timers[child + 1], &heap->timers[child]))
            child++;
        if (!is_before(&heap->timers[child], &last))
            break;
        heap->timers[hole] = heap->timers[child];
    }
    heap->timers[hole] = last;
    return first;
}

void sim_reschedule(void *argument, int64_t when_ns)
{
    struct heap *heap = &heaps[SIM_DEVICE];
    size_t place = 0;
    while (heap->timers[place].argument != argument)
        place++;
    struct timer timer = heap->timers[place];
    sift_up(heap, place, (struct timer){.when_ns = INT64_MIN});
    take_first(SIM_DEVICE);
    sim_schedule(SIM_DEVICE, when_ns, timer.run, argument);
    sim_disturb();
}

static int64_t first_due_ns(enum sim_agenda agenda)
{
    return heaps[agenda].count ? heaps[agenda].timers[0].when_ns : SIM_NEVER;
}

static void run_due(enum sim_agenda agenda)
{
    while (first_due_ns(agenda) <= sim.now_ns) {
        struct timer timer = take_first(agenda);
        if (agenda != SIM_DEVICE)
            sim_unlock();
        timer.run(timer.argument);
        if (agenda != SIM_DEVICE)
            sim_lock();
    }
}

bool sim_in_callback(void)
{
    return in_callback || is_driver_thread;
}

static bool runs_callbacks_inline(void)
{
    return sim.simulated && !in_callback;
}

int64_t sim_next_due_ns(void)
{
    return hywait__min(first_due_ns(SIM_DEVICE),
                       runs_callbacks_inline() ? first_due_ns(SIM_CALLBACKS) : SIM_NEVER);
}

void sim_catch_up(void)
{
    if (!sim.simulated)
        sim.now_ns = sim_real_now_ns();
    run_due(SIM_DEVICE);
    if (runs_callbacks_inline()) {
        in_callback = true;
        run_due(SIM_CALLBACKS);
        in_callback = false;
    }
    if (sim.poll_memory)
        sim.poll_memory();
}

int64_t sim_real_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * HYWAIT__SECOND + now.tv_nsec;
}

void sim_lock(void)
{
    pthread_mutex_lock(&lock);
}

void sim_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

bool sim_enter(void)
{
    sim_lock();
    if (sim.simulated)
        sim_charge_poll(sim.costs.query_ns);
    sim_catch_up();
    return true;
}

void sim_leave(SIM_IGNORED const bool *entered)
{
    run_due(SIM_ON_RETURN);
    sim_unlock();
}

void sim_disturb(void)
{
    atomic_fetch_add_explicit(&disturbances, 1, memory_order_relaxed);
    pthread_cond_broadcast(&disturbed);
}

static void spin_until(int64_t until_ns)
{
    unsigned seen = atomic_load_explicit(&disturbances, memory_order_relaxed);
    sim_unlock();
    while (atomic_load_explicit(&disturbances, memory_order_relaxed) == seen &&
           sim_real_now_ns() < until_ns)
        hywait__relax();
    sim_lock();
}

static void pause_until(int64_t until_ns, bool spinning)
{
    if (spinning)
        spin_until(until_ns);
    else if (until_ns == SIM_NEVER)
        pthread_cond_wait(&disturbed, &lock);
    else
        pthread_cond_timedwait(
            &disturbed, &lock,
            &(struct timespec){until_ns / HYWAIT__SECOND, until_ns % HYWAIT__SECOND});
}

void sim_pause(int64_t not_before_ns, bool spinning)
{
    if (sim.simulated)
        sim_skip_to(sim_next_due_ns(), spinning);
    else
        pause_until(hywait__max(not_before_ns, sim_next_due_ns()), spinning);
    sim_catch_up();
}

static void *deliver_callbacks(SIM_IGNORED void *unused)
{
    is_driver_thread = true;
    sim_lock();
    while (!sim.simulated) {
        int64_t until_ns = first_due_ns(SIM_CALLBACKS);
        if (sim.awaited_callbacks || sim.host_buffers)
            pause_until(hywait__min(until_ns, first_due_ns(SIM_DEVICE)),
                        sim.awaited_callbacks && !sim.quirks.prompt_callbacks);
        else if (until_ns != SIM_NEVER)
            pause_until(until_ns, false);
        else
            pthread_cond_wait(&thread_needed, &lock);
        if (sim.simulated)
            break;
        sim_catch_up();
        run_due(SIM_CALLBACKS);
        run_due(SIM_ON_RETURN);
    }
    sim_unlock();
    return NULL;
}

static void start_thread(void)
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, deliver_callbacks, NULL) != 0)
        sim_abort("cannot start the driver's thread");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setname_np(thread, "simgpu");
    pthread_detach(thread);
    thread_started = true;
}

void sim_need_driver_thread(void)
{
    if (sim.simulated)
        return;
    if (!thread_started)
        start_thread();
    pthread_cond_signal(&thread_needed);
    sim_disturb();
}

static void forget_threads(void)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&disturbed, &monotonic);
    pthread_cond_init(&thread_needed, NULL);
    thread_started = false;
}

static void resume_in_child(void)
{
    forget_threads();
    sim_unlock();
}

void sim_prepare_threads(void)
{
    forget_threads();
    pthread_atfork(sim_lock, sim_unlock, resume_in_child);
}
