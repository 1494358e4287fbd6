#include "tools/dropin/opencl/accounts.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

#include "engine/os/error.h"
#include "engine/os/os.h"
#include "tools/dropin/rules.h"
#include "tools/dropin/settings.h"
#include "tools/dropin/summary.h"

/* Counts are exact at all times. The engine's figures take longer to copy, so they may lag. */
#define PUBLISH_GAP_NS (100 * HYWAIT__MS)
#define WAITS_PUBLISHED_AT_ONCE 32

struct kernel_row {
    const char *name;
    struct ledger_kernel *row; /* NULL if the ledger was full. */
};

struct account {
    cl_command_queue handle;
    hywait_queue *queue;
    struct ledger_queue *row; /* In the ledger, or the spare if that was full. */
    struct ledger_queue spare;
    struct kernel_row *kernels;
    size_t kernel_count;
    int64_t published_ns;
    UT_hash_handle hh;
};

static struct ledger *ledger;
static pid_t reporter; /* Without a launcher, the process that made the ledger. */

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* For the accounts. */
static struct account *accounts;
static struct account *volatile inherited; /* Over a fork: they stay the parent's to write. */

static atomic_int waiters;
static _Atomic int64_t sampled_ns, sampled_cpu_ns;

/* Books what was used since the last sample. Racing threads may swap parts, but the sums hold. */
static int64_t sample(int change_in_waiters)
{
    int64_t now_ns = hywait__now(), cpu_ns = hywait__process_cpu_ns();
    int64_t passed_ns = now_ns - atomic_exchange(&sampled_ns, now_ns);
    int64_t used_ns = cpu_ns - atomic_exchange(&sampled_cpu_ns, cpu_ns);
    ledger->process_cpu_ns += used_ns;
    if (atomic_fetch_add(&waiters, change_in_waiters) > 0) {
        ledger->waiting_ns += passed_ns;
        ledger->waiting_cpu_ns += used_ns;
    }
    return now_ns;
}

static struct ledger_kernel *claim_kernel_row(const struct account *account, const char *name)
{
    uint32_t index = atomic_fetch_add(&ledger->kernel_count, 1);
    if (index >= LEDGER_MAX_KERNELS)
        return NULL;
    struct ledger_kernel *kernel = &ledger->kernels[index];
    const char *policy = rules_for_kernel(name);
    kernel->queue_row = (uint32_t)(account->row - ledger->queues);
    snprintf(kernel->row.name, sizeof kernel->row.name, "%s", name);
    snprintf(kernel->row.policy, sizeof kernel->row.policy, "%s",
             policy ? policy : account->row->row.policy);
    return kernel;
}

/* The search starts where the kernel is likely to be. */
static struct ledger_kernel *find_kernel_row(struct account *account, const char *name, size_t hint)
{
    size_t count = account->kernel_count;
    for (size_t i = 0; i < count; i++)
        if (account->kernels[(hint + i) % count].name == name)
            return account->kernels[(hint + i) % count].row;
    struct kernel_row *kernels = reallocarray(account->kernels, count + 1, sizeof *kernels);
    if (!kernels)
        return NULL;
    kernels[count] = (struct kernel_row){name, claim_kernel_row(account, name)};
    account->kernels = kernels;
    account->kernel_count++;
    return kernels[count].row;
}

static void publish(struct account *account)
{
    struct hywait_stats stats = {.size = sizeof stats}, *old = &account->row->row.stats;
    if (hywait_queue_stats(account->queue, &stats) != 0)
        return;
    /* Calls that went round the engine were the driver's. */
    int64_t unseen_ns = hywait__max(account->row->waited_ns - stats.waited_ns, 0);
    stats.waited_ns += unseen_ns;
    stats.native_ns += unseen_ns;
    stats.cpu_ns += stats.driver_wait_spins ? unseen_ns : 0;
    ledger->wakeups += (int64_t)(stats.wakeups - old->wakeups);
    ledger->waiter_cpu_ns += stats.cpu_ns - old->cpu_ns;
    ledger->spared_ns += ledger_spared_ns(&stats) - ledger_spared_ns(old);
    *old = stats;

    bool listed = account->row != &account->spare;
    for (size_t i = 0; listed && hywait_kernel_stats(account->queue, i, &stats) == 0; i++) {
        struct ledger_kernel *kernel = stats.name ? find_kernel_row(account, stats.name, i) : NULL;
        stats.driver_wait_spins = old->driver_wait_spins;
        if (kernel)
            kernel->row.stats = stats;
    }
}

void account_open(hywait_queue *queue, unsigned index, const char *device, const char *policy)
{
    struct account *account = ledger ? calloc(1, sizeof *account) : NULL;
    if (!account)
        return;
    uint32_t slot = atomic_fetch_add(&ledger->queue_count, 1);
    struct ledger_queue *row = slot < LEDGER_MAX_QUEUES ? &ledger->queues[slot] : &account->spare;
    snprintf(row->row.name, sizeof row->row.name, "%s", device);
    snprintf(row->row.policy, sizeof row->row.policy, "%s", policy);
    row->pid = getpid();
    row->index = index;
    account->handle = queue->handle;
    account->queue = queue;
    account->row = row;
    pthread_mutex_lock(&lock);
    HASH_ADD_PTR(accounts, handle, account);
    if (!account->hh.tbl)
        free(account);
    pthread_mutex_unlock(&lock);
}

/* Takes the lock, whether or not there is such an account. */
static struct account *lock_account(cl_command_queue handle)
{
    struct account *account;
    pthread_mutex_lock(&lock);
    HASH_FIND_PTR(accounts, &handle, account);
    return account;
}

void account_close(cl_command_queue handle)
{
    if (!ledger)
        return;
    struct account *account = lock_account(handle);
    if (account) {
        publish(account);
        HASH_DEL(accounts, account);
        free(account->kernels);
        free(account);
    }
    pthread_mutex_unlock(&lock);
}

int64_t account_begin_wait(void)
{
    if (!ledger)
        return 0;
    ledger->waits++;
    return sample(+1);
}

void account_end_wait(cl_command_queue handle, int64_t started_ns)
{
    if (!ledger)
        return;
    int64_t now_ns = sample(-1);
    ledger->waited_ns += now_ns - started_ns;
    struct account *account = lock_account(handle);
    if (account) {
        account->row->waited_ns += now_ns - started_ns;
        if (++account->row->waits <= WAITS_PUBLISHED_AT_ONCE ||
            now_ns - account->published_ns >= PUBLISH_GAP_NS) {
            account->published_ns = now_ns;
            publish(account);
        }
    }
    pthread_mutex_unlock(&lock);
}

void account_add_enqueue(cl_command_queue handle, int64_t took_ns)
{
    struct account *account = lock_account(handle);
    if (account)
        account->row->enqueue_ns += took_ns;
    pthread_mutex_unlock(&lock);
}

bool accounts_are_kept(void)
{
    return ledger != NULL;
}

static void restart_in_child(void)
{
    pthread_mutex_init(&lock, NULL);
    inherited = accounts;
    accounts = NULL;
    waiters = 0;
    sampled_cpu_ns = hywait__process_cpu_ns();
}

void accounts_start(void)
{
    ledger = ledger_join();
    if (!ledger && setting_report_target()) {
        ledger = ledger_create();
        reporter = getpid();
        if (!ledger)
            hywait__notice("there will be no report: %s", strerror(errno));
    }
    if (!ledger)
        return;
    ledger->processes++;
    sampled_cpu_ns = hywait__process_cpu_ns();
    pthread_atfork(NULL, NULL, restart_in_child);
}

/* This runs after the program's exit handlers. It calls no OpenCL, and frees nothing. */
__attribute__((destructor)) static void settle_accounts(void)
{
    if (!ledger)
        return;
    sample(0);
    /* A signal handler may call exit while its own thread holds the lock. */
    if (pthread_mutex_trylock(&lock) == 0) {
        for (struct account *account = accounts; account; account = account->hh.next)
            publish(account);
        pthread_mutex_unlock(&lock);
    }
    if (reporter == getpid())
        summary_write(ledger, setting_report_target());
}
