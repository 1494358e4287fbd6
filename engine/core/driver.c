#include "engine/core/driver.h"

#include "engine/os/os.h"

/* What a wait that sleeps may use all the same. A shorter wait than this shows nothing. */
#define SLEEP_CPU_NS (35 * HYWAIT__US)
/* A spin uses more than this part of its time, even on a busy host. */
#define SPIN_DIVISOR 4
/* Among many spinners it gets less, so this part will do on top of DECISIVE_NS. */
#define CROWDED_SPIN_DIVISOR 32
#define RECANTING_TRIALS 3 /* In a row, as a spin that is preempted at once looks like a sleep. */
#define DECISIVE_NS (500 * HYWAIT__US)
#define LONG_WAIT_NS (300 * HYWAIT__US)
#define MEASURE_EVERY 15 /* Of short waits. Odd, so that it falls in step with no common loop. */
#define TRIAL_COST_DIVISOR 1000 /* Trials take this part of the time at first, and then less. */
#define FIRST_TRIAL_NS (200 * HYWAIT__MS)
#define LONGEST_TRIAL_GAP_NS (60 * HYWAIT__SECOND)

#define SLOW_QUERY_NS (250 * HYWAIT__US)
#define TELLING_POLLS_NS HYWAIT__MS
#define QUICK_QUERIES 3
/* So many in a row stop the polling. A thread that is preempted gives one, and a busy host many. */
#define SLOW_QUERIES 8
#define FORGIVING_ENDS 256 /* So many quick ones in a row cancel an earlier alarm. */
#define FIRST_PATIENCE_NS (170 * HYWAIT__MS)
#define PATIENCE_MARGIN_NS (4 * HYWAIT__MS)
/* Another process's wait cannot be seen, so even proof leaves a guard against hanging. */
#define PROVEN_PATIENCE_NS (10 * HYWAIT__SECOND)
#define FIRST_DEMOTION_NS HYWAIT__SECOND
#define RETRY_COST_DIVISOR 200 /* Trying again may lose as much time again, but only this part. */
#define MOST_DOUBLINGS 12

#define LATE_CALLBACK_NS (2 * HYWAIT__MS)
#define CALLBACK_VOTES 3

enum hywait_driver_wait hywait__driver_wait(const struct hywait__driver *driver,
                                            enum hywait__choice spins)
{
    if (spins == HYWAIT__AUTO)
        return driver->wait;
    return spins == HYWAIT__YES ? HYWAIT_DRIVER_SPINS : HYWAIT_DRIVER_SLEEPS;
}

enum hywait__choice hywait__driver_callbacks(const struct hywait__driver *driver,
                                             enum hywait__choice prompt)
{
    return prompt == HYWAIT__AUTO ? driver->prompt_callbacks : prompt;
}

static int64_t doubled(int64_t value, unsigned times)
{
    return value << hywait__min(times, MOST_DOUBLINGS);
}

/* A false alarm is forgotten soon. A true one comes back, and is then believed for longer. */
static void demote(struct hywait__driver *driver, int64_t lost_ns)
{
    /* Many threads may raise the one alarm. */
    if (driver->unpollable_until_ns > hywait__now())
        return;
    int64_t length_ns = doubled(FIRST_DEMOTION_NS, 2 * driver->demotions++);
    driver->unpollable_until_ns =
        hywait__now() + hywait__max(length_ns, RETRY_COST_DIVISOR * lost_ns);
}

bool hywait__driver_is_pollable(struct hywait__driver *driver)
{
    int64_t until_ns = driver->unpollable_until_ns;
    if (until_ns && hywait__now() >= until_ns)
        atomic_compare_exchange_strong(&driver->unpollable_until_ns, &until_ns, 0);
    return !hywait__driver_may_block(driver) && !driver->unpollable_until_ns;
}

bool hywait__driver_queries_return(const struct hywait__driver *driver)
{
    return driver->recognised ||
           (!driver->on_cpu &&
            driver->quick_queries >= doubled(QUICK_QUERIES, 2 * driver->slow_queries));
}

int64_t hywait__driver_patience_ns(const struct hywait__driver *driver, bool can_block)
{
    int64_t longest_ns = driver->longest_wait_ns;
    if (driver->status_moves)
        return hywait__max(longest_ns, PROVEN_PATIENCE_NS);
    if (can_block && longest_ns)
        return longest_ns + PATIENCE_MARGIN_NS;
    return hywait__max(longest_ns, FIRST_PATIENCE_NS);
}

static void count_quick_query(struct hywait__driver *driver)
{
    if (!hywait__driver_queries_return(driver))
        driver->quick_queries++;
    if (driver->slow_queries_in_a_row)
        driver->slow_queries_in_a_row = 0;
}

int32_t hywait__driver_query(struct hywait__driver *driver, void *event)
{
    if (driver->recognised)
        return driver->source->query(event);
    int64_t asked_ns = hywait__now();
    int32_t status = driver->source->query(event);
    /* Some drivers answer at once until the work starts, so only a running status is evidence. */
    if (status == HYWAIT__RUNNING) {
        count_quick_query(driver);
    } else if (hywait__is_final(status) && hywait__now() - asked_ns > SLOW_QUERY_NS) {
        /* Threads that were all held up at once have seen only one thing. */
        if (asked_ns < driver->slow_answer_ns)
            return status;
        driver->slow_answer_ns = hywait__now();
        driver->quick_queries = 0;
        driver->slow_queries++;
        driver->quick_ends_in_a_row = 0;
        if (++driver->slow_queries_in_a_row >= SLOW_QUERIES) {
            driver->slow_queries_in_a_row = 0;
            demote(driver, 0);
        }
    }
    return status;
}

static void count_quick_end(struct hywait__driver *driver)
{
    driver->slow_queries_in_a_row = 0;
    if (++driver->quick_ends_in_a_row % FORGIVING_ENDS == 0) {
        driver->slow_queries = driver->slow_queries / 2;
        driver->demotions = driver->demotions / 2;
    }
}

void hywait__driver_saw_progress(struct hywait__driver *driver, int64_t since_ns, int64_t asked_ns)
{
    if (driver->recognised || hywait__now() - asked_ns > SLOW_QUERY_NS)
        return;
    count_quick_end(driver);
    if (asked_ns - since_ns >= TELLING_POLLS_NS)
        count_quick_query(driver);
    if (!driver->status_moves && !driver->blocked_threads && driver->unblocked_ns <= since_ns)
        driver->status_moves = true;
}

static bool is_judged(const struct hywait__driver *driver)
{
    return !driver->recognised && !driver->on_cpu;
}

void hywait__driver_begin_block(struct hywait__driver *driver, struct hywait__block *block)
{
    block->counted = is_judged(driver) && !driver->status_moves;
    if (block->counted)
        driver->blocked_threads++;
    /* The CPU clock takes a system call, which a run of short waits would notice. */
    unsigned count = is_judged(driver) ? driver->short_waits++ : 0;
    bool measures = is_judged(driver) && (count < MEASURE_EVERY || count % MEASURE_EVERY == 0);
    block->cpu_ns = measures ? hywait__thread_cpu_ns() : -1;
    block->called_ns = hywait__now();
}

/* A two-sided CUSUM test on the CPU time that the waits use. */
static void judge_wait(struct hywait__driver *driver, const struct hywait__block *block)
{
    int64_t wall_ns = block->returned_ns - block->called_ns - block->own_work_ns;
    int64_t excess_ns =
        block->cpu_ns - block->own_work_ns - SLEEP_CPU_NS -
        hywait__min(wall_ns / SPIN_DIVISOR, DECISIVE_NS + wall_ns / CROWDED_SPIN_DIVISOR);
    if (wall_ns < 2 * SLEEP_CPU_NS)
        return;
    if (driver->wait == HYWAIT_DRIVER_SPINS) {
        if (wall_ns < LONG_WAIT_NS)
            return;
        if (excess_ns >= 0) {
            int64_t gap_ns = doubled(hywait__min(wall_ns, HYWAIT__SECOND) * TRIAL_COST_DIVISOR,
                                     2 * driver->trials++);
            driver->next_trial_ns = block->returned_ns + hywait__min(gap_ns, LONGEST_TRIAL_GAP_NS);
            driver->sleepy_trials = 0;
        } else if (++driver->sleepy_trials >= RECANTING_TRIALS) {
            driver->spin_evidence_ns = 0;
            driver->sleepy_trials = 0;
            driver->wait = HYWAIT_DRIVER_UNTRIED;
        } else {
            driver->next_trial_ns = 0;
        }
        return;
    }
    int64_t evidence_ns = hywait__max(driver->spin_evidence_ns + excess_ns, -DECISIVE_NS);
    driver->spin_evidence_ns = evidence_ns;
    if (evidence_ns >= DECISIVE_NS) {
        driver->trials = 0;
        driver->next_trial_ns = block->returned_ns + FIRST_TRIAL_NS;
        driver->wait = HYWAIT_DRIVER_SPINS;
    } else if (evidence_ns == -DECISIVE_NS) {
        driver->wait = HYWAIT_DRIVER_SLEEPS;
    }
    /* Evidence of a spin is followed up at once. */
    if (excess_ns > 0)
        driver->short_waits = 0;
}

void hywait__driver_end_block(struct hywait__driver *driver, struct hywait__block *block,
                              bool succeeded)
{
    block->returned_ns = hywait__now();
    if (!is_judged(driver))
        return;
    int64_t took_ns = block->returned_ns - block->called_ns;
    if (block->cpu_ns >= 0) {
        block->cpu_ns = hywait__thread_cpu_ns() - block->cpu_ns;
        judge_wait(driver, block);
    }
    if (took_ns >= LONG_WAIT_NS)
        driver->short_waits = 0;
    if (block->counted) {
        driver->unblocked_ns = block->returned_ns;
        driver->blocked_threads--;
    }
    /*
     * Slow work outlasts the patience only until that has grown past it. This caller may have come
     * late to its wait, where the next will not.
     */
    int64_t head_start_ns = block->started_ns ? block->called_ns - block->started_ns : 0;
    int64_t longest_ns = block->stalled_ns ? 2 * (block->stalled_ns + took_ns)
                                           : took_ns + hywait__min(head_start_ns, took_ns);
    bool had_ended = block->stalled_ns && succeeded && took_ns < LONG_WAIT_NS + block->own_work_ns;
    if (had_ended) {
        driver->status_moves = false;
        demote(driver, block->stalled_ns);
    } else if (longest_ns > driver->longest_wait_ns) {
        driver->longest_wait_ns = longest_ns;
    }
}

bool hywait__driver_wants_trial(const struct hywait__driver *driver, int64_t now_ns)
{
    return is_judged(driver) && driver->wait != HYWAIT_DRIVER_SLEEPS &&
           (driver->wait == HYWAIT_DRIVER_UNTRIED || now_ns >= driver->next_trial_ns);
}

void hywait__driver_saw_callback(struct hywait__driver *driver, int64_t late_ns)
{
    int votes = driver->late_callbacks + (late_ns >= LATE_CALLBACK_NS ? 1 : -1);
    driver->late_callbacks = (int)hywait__min(hywait__max(votes, 0), CALLBACK_VOTES);
    if (votes >= CALLBACK_VOTES || votes <= 0)
        driver->prompt_callbacks = votes > 0 ? HYWAIT__NO : HYWAIT__AUTO;
}

int32_t hywait__driver_mark(struct hywait__driver *driver, void *stream, void **marker,
                            int64_t *excess_ns)
{
    const struct hywait__source *source = driver->source;
    int64_t before_ns = hywait__now();
    int32_t code = source->mark(stream, marker);
    if (code)
        return code;
    /* Where a flush could block, the helper thread's wait makes it instead. */
    code = source->flush && !hywait__driver_may_block(driver) ? source->flush(stream) : 0;
    if (code) {
        source->release(*marker);
        *marker = NULL;
        return code;
    }
    /* The least of late: it may creep up, but drops at once. */
    int64_t took_ns = hywait__now() - before_ns;
    int64_t warm_ns = atomic_load_explicit(&driver->marker_ns, memory_order_relaxed);
    warm_ns = warm_ns ? hywait__min(took_ns, warm_ns + warm_ns / 1024 + 1) : took_ns;
    atomic_store_explicit(&driver->marker_ns, warm_ns, memory_order_relaxed);
    if (excess_ns)
        *excess_ns = took_ns - warm_ns;
    return 0;
}
