/*
 * A new source of completions takes one file. This one is a word in memory that holds a status, and
 * it gets every kind of wait. Being the test's own, it can also misbehave on cue.
 */
#include "engine/core/wait.h"
#include "engine/notify/callback.h"
#include "engine/notify/port.h"
#include "engine/os/error.h"

#include <criterion/criterion.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <unistd.h>

#define FAILED (-5)
#define PATIENCE_MS 20000

/* The source. */

struct word {
    _Atomic uint32_t status;
    atomic_int references;
    atomic_int stale_answers; /* So many queries still fail, as for want of memory. */
};

static int32_t query(void *event)
{
    struct word *word = event;
    int32_t status = (int32_t)word->status;
    return hywait__is_final(status) && word->stale_answers-- > 0 ? HYWAIT__UNKNOWN : status;
}

static int32_t block(void *event)
{
    struct word *word = event;
    while (word->status == HYWAIT__RUNNING)
        hywait__futex_sleep(&word->status, HYWAIT__RUNNING, HYWAIT_FOREVER);
    return (int32_t)word->status;
}

static int fail(int32_t code, const char *doing)
{
    return hywait__fail(EIO, "%s failed with %d", doing, code);
}

static void retain(void *event)
{
    ((struct word *)event)->references++;
}

static void release(void *event)
{
    ((struct word *)event)->references--;
}

static const struct hywait__source words = {
    .query = query, .block = block, .fail = fail, .retain = retain, .release = release};
static struct hywait__driver driver = {
    .source = &words, .recognised = true, .wait = HYWAIT_DRIVER_SLEEPS};

static struct hywait__target target_of(struct word *word)
{
    return (struct hywait__target){hywait__queue_unattached(), &driver, .event = word};
}

static int find(const void *list, size_t index, struct hywait__target *target)
{
    *target = target_of((struct word *)list + index);
    return 0;
}

/* Its use. */

TestSuite(new_source, .timeout = 120);

static struct word work[3] = {
    {HYWAIT__RUNNING, 0, 0}, {HYWAIT__RUNNING, 0, 0}, {HYWAIT__RUNNING, 0, 0}};
static const struct hywait__events list = {3, work, find};

static void end(struct word *word, int32_t status)
{
    word->status = (uint32_t)status;
    hywait__futex_wake(&word->status);
}

static void *end_after_a_while(void *word)
{
    usleep(10000);
    end(word, HYWAIT__COMPLETE);
    return NULL;
}

static void end_soon(struct word *word)
{
    pthread_t thread;
    cr_assert_eq(pthread_create(&thread, NULL, end_after_a_while, word), 0);
    pthread_detach(thread);
}

static struct hywait__request *until(int64_t deadline_ns, const char *policy)
{
    static struct hywait__request request;
    const struct hywait_options options = {.size = sizeof options, .policy = policy};
    cr_assert_eq(hywait__read_options(&request, deadline_ns, &options, NULL), 0);
    return &request;
}

static int wait_for(struct word *word, const struct hywait__request *request, int32_t *status)
{
    struct hywait__target target = target_of(word);
    return hywait__wait(&target, request, status);
}

static void await_value(const atomic_int *value, int wanted)
{
    for (int waited_ms = 0; *value != wanted; waited_ms++, usleep(1000))
        cr_assert_lt(waited_ms, PATIENCE_MS);
}

Test(new_source, every_policy_waits_for_it)
{
    static const char *const policies[] = {"spin",   "backoff", "futex",    "uring",
                                           "native", "latency", "balanced", "power"};
    for (size_t i = 0; i < sizeof policies / sizeof *policies; i++) {
        int32_t status;
        work[0].status = HYWAIT__RUNNING;
        cr_assert_eq(wait_for(work, until(hywait_after(HYWAIT__MS), policies[i]), &status),
                     -ETIMEDOUT);
        cr_assert_eq(status, HYWAIT__RUNNING);
        end_soon(work);
        cr_assert_eq(wait_for(work, until(HYWAIT_FOREVER, policies[i]), &status), 0);
        cr_assert_eq(status, HYWAIT__COMPLETE);
    }
}

Test(new_source, it_can_be_one_of_many)
{
    size_t index;
    int32_t statuses[3];
    end_soon(&work[1]);
    cr_assert_eq(hywait__wait_any(&list, until(HYWAIT_FOREVER, NULL), &index, statuses), 0);
    cr_assert(index == 1 && statuses[0] == HYWAIT__COMPLETE);
    end(&work[2], FAILED);
    end_soon(&work[0]);
    cr_assert_eq(hywait__wait_all(&list, until(HYWAIT_FOREVER, NULL), statuses), 0);
    cr_assert(statuses[0] == HYWAIT__COMPLETE && statuses[1] == HYWAIT__COMPLETE &&
              statuses[2] == FAILED);
}

static void add(hywait_port *port, size_t index, bool in_order)
{
    struct hywait__target target = target_of(&work[index]);
    target.in_order = in_order;
    target.stream = in_order ? work : NULL;
    cr_assert_eq(hywait__port_add(port, &target, index, NULL), 0);
    hywait__queue_release(target.queue);
}

static void expect(hywait_port *port, size_t index, int32_t status)
{
    struct hywait_completion completion;
    struct pollfd readable = {hywait_port_fd(port), POLLIN, 0};
    while (hywait_port_drain(port, &completion, 1) == 0)
        cr_assert_eq(poll(&readable, 1, PATIENCE_MS), 1);
    cr_assert_eq(completion.user_data, index);
    cr_assert_eq(completion.status, status);
}

static void use_port(int (*create)(hywait_port **))
{
    hywait_port *port;
    cr_assert_eq(create(&port), 0);
    for (size_t i = 0; i < 3; i++)
        add(port, i, false);
    end_soon(&work[2]);
    expect(port, 2, HYWAIT__COMPLETE);
    end(&work[0], FAILED);
    expect(port, 0, FAILED);
    hywait_port_close(port);
    expect(port, 1, HYWAIT_CANCELLED);
    hywait_port_destroy(port);
    for (size_t i = 0; i < 3; i++)
        await_value(&work[i].references, 0);
}

Test(new_source, a_port_takes_it)
{
    use_port(hywait_port_create);
}

Test(new_source, a_threadless_port_takes_it)
{
    use_port(hywait_port_create_threadless);
}

static void note_status(const struct hywait__callback *callback, void *event, int32_t status)
{
    *(atomic_int *)callback->data = event == work ? status : 0;
}

Test(new_source, it_runs_a_callback)
{
    static atomic_int status;
    struct hywait__target target = target_of(work);
    const struct hywait__callback callback = {note_status, .data = &status};
    cr_assert_eq(hywait__on_event(&target, &callback, NULL), 0);
    hywait__queue_release(target.queue);
    end(work, FAILED);
    await_value(&status, FAILED);
}

/* Its misbehaviour. */

Test(new_source, a_port_keeps_the_order_when_the_first_status_lags)
{
    hywait_port *port;
    cr_assert_eq(hywait_port_create_threadless(&port), 0);
    for (size_t i = 0; i < 3; i++)
        add(port, i, true);
    usleep(20000);             /* An audit is due. */
    work[0].stale_answers = 2; /* To the next pass, and to its audit. */
    for (size_t i = 0; i < 3; i++)
        end(&work[i], HYWAIT__COMPLETE);
    for (size_t i = 0; i < 3; i++)
        expect(port, i, HYWAIT__COMPLETE);
    hywait_port_destroy(port);
}

static sigjmp_buf escape;

static struct hywait_step jump_out(void *state, const struct hywait_situation *situation)
{
    (void)state;
    (void)situation;
    siglongjmp(escape, 1);
}

static __attribute__((noinline)) void overwrite_stack(void)
{
    volatile unsigned char bytes[16384];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = 0xa5;
}

/* A signal handler may jump at any moment. A policy does it at a known one. */
Test(new_source, a_helper_thread_keeps_off_the_stack_of_a_wait_that_was_jumped_out_of)
{
    static const struct hywait_policy jumper = {sizeof jumper, "jumper", .decide = jump_out};
    cr_assert_eq(hywait_register_policy(&jumper), 0);
    if (!sigsetjmp(escape, 1))
        wait_for(work, until(hywait_after(HYWAIT__SECOND), "jumper,polling=broken"), NULL);
    cr_assert_eq(work[0].references, 1, "no helper has the event");
    overwrite_stack();
    end(work, HYWAIT__COMPLETE);
    await_value(&work[0].references, 0);
}
