#include "tools/dropin/accounts.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "engine/internal.h"
#include "tools/dropin/rules.h"
#include "tools/dropin/settings.h"
#include "tools/dropin/summary.h"

/* Counts are exact at all times. The engine's figures take longer to copy, so they may lag. */
#define PUBLISH_GAP_NS (100 * HYWAIT__MS)
#define WAITS_PUBLISHED_AT_ONCE 32

struct account {
    bool inherited; /* Over a fork: it stays the parent's to write. */
    hywait_queue *queue;
    struct report_queue *row; /* In the buffer, or the spare if that was full. */
    struct report_queue spare;
    struct report_kernel *kernels[HYWAIT__TALLIES]; /* As the engine lists them; NULL if full. */
    size_t kernel_count;
    _Atomic int64_t published_ns;
    LIST_ENTRY(account) link;
};

static struct report_buffer *buffer;
static pid_t reporter; /* Without a launcher, the process that made the buffer. */

static struct hywait__lock lock; /* For the accounts. */
static LIST_HEAD(, account) accounts;

static atomic_int waiters;
static _Atomic int64_t sampled_ns, sampled_cpu_ns;

/* Books what was used since the last sample. Racing threads may swap parts, but the sums hold. */
static int64_t sample(int change_in_waiters)
{
    int64_t now_ns = hywait__now(), cpu_ns = hywait__process_cpu_ns();
    int64_t passed_ns = now_ns - atomic_exchange(&sampled_ns, now_ns);
    int64_t used_ns = cpu_ns - atomic_exchange(&sampled_cpu_ns, cpu_ns);
    buffer->process_cpu_ns += used_ns;
    if (atomic_fetch_add(&waiters, change_in_waiters) > 0) {
        buffer->waiting_ns += passed_ns;
        buffer->waiting_cpu_ns += used_ns;
    }
    return now_ns;
}

static struct report_kernel *claim_kernel_row(const struct account *account, const char *name)
{
    uint32_t index = atomic_fetch_add(&buffer->kernel_count, 1);
    if (index >= REPORT_MAX_KERNELS)
        return NULL;
    struct report_kernel *kernel = &buffer->kernels[index];
    const char *policy = rules_for_kernel(name);
    kernel->queue_row = (uint32_t)(account->row - buffer->queues);
    snprintf(kernel->row.name, sizeof kernel->row.name, "%s", name);
    snprintf(kernel->row.policy, sizeof kernel->row.policy, "%s",
             policy ? policy : account->row->row.policy);
    return kernel;
}

static void publish(struct account *account)
{
    struct hywait_stats stats, *old = &account->row->row.stats;
    if (account->inherited || !hywait__read_stats(account->queue, NULL, &stats))
        return;
    /* Calls that went round the engine were the driver's. */
    int64_t unseen_ns = hywait__max(account->row->waited_ns - stats.waited_ns, 0);
    stats.waited_ns += unseen_ns;
    stats.native_ns += unseen_ns;
    stats.cpu_ns += stats.driver_wait_spins ? unseen_ns : 0;
    buffer->wakeups += (int64_t)(stats.wakeups - old->wakeups);
    buffer->waiter_cpu_ns += stats.cpu_ns - old->cpu_ns;
    buffer->spared_ns += report_spared_ns(&stats) - report_spared_ns(old);
    *old = stats;

    bool listed = account->row != &account->spare;
    for (size_t i = 0; listed && hywait__read_stats(account->queue, &i, &stats); i++) {
        if (i == account->kernel_count)
            account->kernels[account->kernel_count++] = claim_kernel_row(account, stats.name);
        if (account->kernels[i])
            account->kernels[i]->row.stats = stats;
    }
}

struct account *account_open(hywait_queue *queue, unsigned index, const char *device,
                             const char *policy)
{
    struct account *account = buffer ? calloc(1, sizeof *account) : NULL;
    if (!account)
        return NULL;
    uint32_t slot = atomic_fetch_add(&buffer->queue_count, 1);
    struct report_queue *row = slot < REPORT_MAX_QUEUES ? &buffer->queues[slot] : &account->spare;
    snprintf(row->row.name, sizeof row->row.name, "%s", device);
    snprintf(row->row.policy, sizeof row->row.policy, "%s", policy);
    row->pid = getpid();
    row->index = index;
    account->queue = queue;
    account->row = row;
    hywait__lock(&lock);
    LIST_INSERT_HEAD(&accounts, account, link);
    hywait__unlock(&lock);
    return account;
}

void account_close(struct account *account)
{
    if (!account)
        return;
    hywait__lock(&lock);
    publish(account);
    LIST_REMOVE(account, link);
    hywait__unlock(&lock);
    free(account);
}

int64_t account_begin_wait(void)
{
    if (!buffer)
        return 0;
    buffer->waits++;
    return sample(+1);
}

void account_end_wait(struct account *account, int64_t started_ns)
{
    if (!buffer)
        return;
    int64_t now_ns = sample(-1);
    buffer->waited_ns += now_ns - started_ns;
    if (!account || account->inherited)
        return;
    account->row->waited_ns += now_ns - started_ns;
    if (++account->row->waits > WAITS_PUBLISHED_AT_ONCE &&
        now_ns - account->published_ns < PUBLISH_GAP_NS)
        return;
    account->published_ns = now_ns;
    hywait__lock(&lock);
    publish(account);
    hywait__unlock(&lock);
}

void account_add_enqueue(struct account *account, int64_t took_ns)
{
    if (account && !account->inherited)
        account->row->enqueue_ns += took_ns;
}

struct report_own_waits *account_own_waits(struct account *account)
{
    return &account->row->own_waits;
}

bool accounts_are_kept(void)
{
    return buffer != NULL;
}

static void restart_in_child(void)
{
    lock = (struct hywait__lock){0};
    for (struct account *each = LIST_FIRST(&accounts); each; each = LIST_NEXT(each, link))
        each->inherited = true;
    waiters = 0;
    sampled_cpu_ns = hywait__process_cpu_ns();
}

void accounts_start(void)
{
    buffer = report_join();
    if (!buffer && setting_report_target()) {
        buffer = report_create();
        reporter = getpid();
        summary_prepare();
        if (!buffer)
            hywait__notice("there will be no report: %s", strerror(errno));
    }
    if (!buffer)
        return;
    buffer->processes++;
    sampled_cpu_ns = hywait__process_cpu_ns();
    pthread_atfork(NULL, NULL, restart_in_child);
}

/* This runs after the program's exit handlers. It calls no driver, and frees nothing. */
__attribute__((destructor)) static void settle_accounts(void)
{
    if (!buffer)
        return;
    sample(0);
    hywait__lock(&lock);
    for (struct account *each = LIST_FIRST(&accounts); each; each = LIST_NEXT(each, link))
        publish(each);
    hywait__unlock(&lock);
    if (reporter == getpid())
        summary_write(buffer, setting_report_target());
}
