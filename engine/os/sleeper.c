#include "engine/os/sleeper.h"

#include "engine/os/error.h"
#include "engine/os/os.h"
#include "engine/os/ring.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

enum {
    AWAKE,
    WOKEN,
    ON_FUTEX,
    IN_RING
};

struct hywait__sleeper {
    struct hywait__waker waker;
    _Atomic uint32_t state;
    hywait_cancel *_Atomic cancel; /* Only compared, so a stale value is harmless. */
    atomic_bool watching;
    atomic_bool taken;
    struct hywait__sleeper *next;
    struct hywait__ring ring;
    struct hywait__scratch scratch;
};

static struct hywait__sleeper *_Atomic sleepers;
static atomic_size_t made;
static _Thread_local struct hywait__sleeper *own;
static pthread_key_t exit_key;
static bool has_exit_key;

/* Async-signal-safe. */
static void wake(struct hywait__waker *waker)
{
    struct hywait__sleeper *sleeper = HYWAIT__CONTAINER(waker, struct hywait__sleeper, waker);
    int saved_errno = errno;
    uint32_t was = atomic_exchange(&sleeper->state, WOKEN);
    if (was == ON_FUTEX)
        hywait__futex_wake(&sleeper->state);
    else if (was == IN_RING)
        hywait__ring_wake(&sleeper->ring);
    errno = saved_errno;
}

static void pass_on(void *argument)
{
    struct hywait__sleeper *sleeper = argument;
    hywait__scratch_give_back(sleeper, (struct hywait__scratch){0});
    /* The thread may have jumped out of a wait. */
    hywait__sleeper_withdraw(sleeper, (struct hywait__enrolment){0});
    own = NULL;
    atomic_store(&sleeper->taken, false);
}

static void reset_in_child(void)
{
    for (struct hywait__sleeper *each = atomic_load(&sleepers); each; each = each->next) {
        hywait__ring_forget(&each->ring);
        atomic_store(&each->state, AWAKE);
        atomic_store(&each->taken, each == own);
        if (each != own)
            hywait__sleeper_withdraw(each, (struct hywait__enrolment){0});
    }
}

static void set_up(void)
{
    has_exit_key = pthread_key_create(&exit_key, pass_on) == 0;
    pthread_atfork(NULL, NULL, reset_in_child);
}

static struct hywait__sleeper *take(void)
{
    for (struct hywait__sleeper *each = atomic_load(&sleepers); each; each = each->next)
        if (!atomic_exchange(&each->taken, true))
            return each;

    struct hywait__sleeper *sleeper = calloc(1, sizeof *sleeper);
    if (!sleeper)
        return NULL;
    sleeper->waker.wake = wake;
    atomic_init(&sleeper->taken, true);
    sleeper->next = atomic_load(&sleepers);
    while (!atomic_compare_exchange_weak(&sleepers, &sleeper->next, sleeper))
        continue;
    made++;
    return sleeper;
}

struct hywait__sleeper *hywait__this_sleeper(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (own)
        return own;
    pthread_once(&once, set_up);
    own = take();
    if (own && has_exit_key)
        pthread_setspecific(exit_key, own);
    return own;
}

struct hywait__enrolment hywait__sleeper_enrol(struct hywait__sleeper *sleeper,
                                               struct hywait__enrolment wanted)
{
    return (struct hywait__enrolment){atomic_exchange(&sleeper->cancel, wanted.cancel),
                                      atomic_exchange(&sleeper->watching, wanted.watching)};
}

void hywait__sleeper_withdraw(struct hywait__sleeper *sleeper, struct hywait__enrolment outer)
{
    if (outer.cancel || outer.watching) {
        /* The outer wait may have missed a wake-up, or lost it to the inner. */
        hywait__sleeper_enrol(sleeper, outer);
        wake(&sleeper->waker);
        return;
    }
    /* Seen late, these only cause a spurious wake-up. */
    atomic_store_explicit(&sleeper->cancel, NULL, memory_order_relaxed);
    atomic_store_explicit(&sleeper->watching, false, memory_order_relaxed);
}

size_t hywait__sleepers_made(void)
{
    return atomic_load_explicit(&made, memory_order_relaxed);
}

size_t hywait__sleepers_watching(void)
{
    size_t count = 0;
    for (struct hywait__sleeper *each = atomic_load(&sleepers); each; each = each->next)
        count += atomic_load_explicit(&each->watching, memory_order_relaxed);
    return count;
}

int hywait__sleeper_open_ring(struct hywait__sleeper *sleeper, bool insists)
{
    return hywait__ring_open(&sleeper->ring, insists);
}

void hywait__sleep(struct hywait__sleeper *sleeper, bool in_ring, int64_t until_ns)
{
    in_ring = in_ring && sleeper->ring.open && !sleeper->ring.error;
    uint32_t awake = AWAKE;
    if (atomic_compare_exchange_strong(&sleeper->state, &awake, in_ring ? IN_RING : ON_FUTEX)) {
        if (in_ring)
            hywait__ring_sleep(&sleeper->ring, &sleeper->state, IN_RING, until_ns);
        else
            hywait__futex_sleep(&sleeper->state, ON_FUTEX, until_ns);
    }
    /* An exchange, not a store: reading WOKEN is what makes the waker's condition visible. */
    atomic_exchange(&sleeper->state, AWAKE);
}

struct hywait__waker *hywait__sleeper_waker(struct hywait__sleeper *sleeper)
{
    return &sleeper->waker;
}

void hywait__wake_all(void)
{
    for (struct hywait__sleeper *each = atomic_load(&sleepers); each; each = each->next)
        if (atomic_load(&each->watching))
            wake(&each->waker);
}

struct hywait__scratch hywait__scratch_borrow(struct hywait__sleeper *sleeper, size_t bytes)
{
    struct hywait__scratch kept = sleeper->scratch;
    sleeper->scratch = (struct hywait__scratch){0};
    if (kept.bytes >= bytes)
        return kept;
    free(kept.memory);
    return (struct hywait__scratch){malloc(bytes), bytes};
}

void hywait__scratch_give_back(struct hywait__sleeper *sleeper, struct hywait__scratch scratch)
{
    free(sleeper->scratch.memory);
    sleeper->scratch = scratch;
}

int hywait_cancel_create(hywait_cancel **cancel)
{
    if (!cancel)
        return hywait__fail(EINVAL, "cancel is NULL");
    *cancel = calloc(1, sizeof **cancel);
    return *cancel ? 0 : hywait__fail(ENOMEM, "no memory for a cancel token");
}

void hywait_cancel_trigger(hywait_cancel *cancel)
{
    if (!cancel)
        return;
    /* The token is not touched again, so a waiter that sees this may destroy it. */
    atomic_fetch_or(&cancel->changes, 1);
    for (struct hywait__sleeper *each = atomic_load(&sleepers); each; each = each->next)
        if (atomic_load(&each->cancel) == cancel)
            wake(&each->waker);
}

/* Pairs with the wait loop: we see when its sleep ends, or it sees our trigger. */
void hywait__cancel_by(hywait_cancel *cancel, int64_t latest_ns)
{
    atomic_fetch_or(&cancel->changes, 1);
    if (atomic_load(&cancel->busy_until_ns) > latest_ns)
        hywait_cancel_trigger(cancel);
}

void hywait_cancel_reset(hywait_cancel *cancel)
{
    unsigned changes = cancel ? atomic_load(&cancel->changes) : 0;
    if (changes % 2)
        atomic_compare_exchange_strong(&cancel->changes, &changes, changes + 1);
}

void hywait_cancel_destroy(hywait_cancel *cancel)
{
    free(cancel);
}
