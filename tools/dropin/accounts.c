#include "tools/dropin/accounts.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "engine/internal.h"
#include "tools/dropin/rules.h"
#include "tools/dropin/settings.h"
#include "tools/dropin/summary.h"

#define INIT_PID 1 /* It outlives SIGTERM. */
#define SETTLE_POLL_NS (10 * HYWAIT__MS)
#define SETTLE_POLLS 300
#define LONGEST_REPORT_S 5

struct account {
    bool of_library;
    struct report_queue *row;
    struct report_row *kernels[HYWAIT__TALLIES]; /* As the engine lists them. */
};

static struct report_buffer *buffer;
static const char *target; /* Without a launcher, where this process may write the report. */

static atomic_bool has_tried_handler;
static void catch_termination(void);

static atomic_int waiters;
static _Atomic int64_t sampled_ns, sampled_cpu_ns;

/* The program's blocking call that this thread is in. */
static _Thread_local struct call {
    bool is_open;
    int64_t booked_ns;
    /* It counts once, as its longest wait did. The row is NULL until it has had one. */
    struct report_row *row;
    int64_t longest_ns;
    enum hywait_mechanism mechanism;
    bool failed;
} call;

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

static void book(struct report_row *row, const int64_t *figures)
{
    for (enum figure i = 0; i < FIGURE_COUNT; i++) {
        int64_t known = row->figures[i];
        if (figures[i] && !figure_is_maximum(i))
            row->figures[i] += figures[i];
        while (figure_is_maximum(i) && figures[i] > known &&
               !atomic_compare_exchange_weak(&row->figures[i], &known, figures[i]))
            continue;
    }
    buffer->has_news = true;
}

static void name_policy(struct report_row *row, const char *policy)
{
    if (strncmp(row->policy, policy, sizeof row->policy - 1) != 0)
        snprintf(row->policy, sizeof row->policy, "%s", policy);
}

static struct account *open_account(unsigned index, const char *device, bool of_library)
{
    struct account *account = buffer ? calloc(1, sizeof *account) : NULL;
    if (!account)
        return NULL;
    account->of_library = of_library;
    account->row = &buffer->other_queues;
    uint32_t slot = index == HYWAIT__NO_INDEX ? REPORT_MAX_QUEUES : buffer->queue_count++;
    if (slot >= REPORT_MAX_QUEUES)
        return account;
    struct report_queue *row = account->row = &buffer->queues[slot];
    snprintf(row->row.name, sizeof row->row.name, "%s", device);
    row->pid = getpid();
    row->index = index;
    row->of_library = of_library;
    return account;
}

static bool has_own_row(const struct account *account)
{
    return account->row != &buffer->other_queues;
}

static void set_policy(struct account *account, const char *policy, bool driver_spins)
{
    if (!has_own_row(account))
        return;
    name_policy(&account->row->row, policy);
    account->row->driver_wait_spins = driver_spins;
}

static struct report_row *claim_kernel_row(const struct account *account, const char *name)
{
    bool is_named = has_own_row(account) && strcmp(name, REPORT_OTHER) != 0;
    uint32_t slot = is_named ? buffer->kernel_count++ : REPORT_MAX_KERNELS;
    if (slot >= REPORT_MAX_KERNELS)
        return &account->row->row;
    struct report_kernel *kernel = &buffer->kernels[slot];
    kernel->queue_row = (uint32_t)(account->row - buffer->queues);
    snprintf(kernel->row.name, sizeof kernel->row.name, "%s", name);
    return &kernel->row;
}

/* Some are measured and some estimated, so each part is held to what is left of its whole. */
static void list_figures(const struct hywait_stats *wait, int64_t *figures)
{
    int64_t waited_ns = hywait__max(wait->waited_ns, 0);
    int64_t cpu_ns = hywait__min(wait->cpu_ns, waited_ns);
    int64_t slept_ns = hywait__min(wait->slept_ns, waited_ns);
    int64_t native_ns = hywait__min(wait->native_ns, waited_ns - slept_ns);
    int64_t bound_ns = hywait__min(wait->late_bound_ns, waited_ns);
    int64_t overslept_ns = hywait__min(wait->overslept_ns, bound_ns);
    figures[FIGURE_WAITED_NS] = waited_ns;
    figures[FIGURE_CPU_NS] = cpu_ns;
    figures[FIGURE_SPUN_NS] = hywait__min(wait->spun_ns, waited_ns - slept_ns - native_ns);
    figures[FIGURE_SLEPT_NS] = slept_ns;
    figures[FIGURE_NATIVE_NS] = native_ns;
    figures[FIGURE_SAVED_NS] =
        wait->driver_wait_spins ? hywait__saved_ns(waited_ns, slept_ns, cpu_ns, overslept_ns) : 0;
    figures[FIGURE_WAKEUPS] = (int64_t)wait->wakeups;
    figures[FIGURE_LATE_BOUND_NS] = figures[FIGURE_WORST_BOUND_NS] = bound_ns;
    figures[FIGURE_OVERSLEPT_NS] = figures[FIGURE_WORST_LATE_NS] = overslept_ns;
    figures[FIGURE_LATE_NS] = hywait__min(wait->late_ns, overslept_ns);
}

static void count(int64_t *figures, enum hywait_mechanism mechanism, bool failed)
{
    figures[FIGURE_WAITS] = figures[FIGURE_CHOSEN + mechanism] = 1;
    figures[FIGURE_FAILURES] = failed;
}

static enum hywait_mechanism mechanism_of(const struct hywait_stats *wait)
{
    enum hywait_mechanism mechanism = HYWAIT_SPIN;
    while (mechanism < HYWAIT_NATIVE && !wait->chosen[mechanism])
        mechanism++;
    return mechanism;
}

static void add_to_call(struct report_row *row, const struct hywait_stats *wait)
{
    call.booked_ns += wait->waited_ns;
    call.failed |= wait->failures > 0;
    if (call.row && wait->waited_ns <= call.longest_ns)
        return;
    call.row = row;
    call.longest_ns = wait->waited_ns;
    call.mechanism = mechanism_of(wait);
}

static void add_wait(struct account *account, size_t kernel, const struct hywait_stats *wait)
{
    /* The drop-in also follows events for callbacks, while the program does not wait. */
    if (!account->of_library && !call.is_open)
        return;
    struct report_queue *queue = account->row;
    struct report_row **row = &account->kernels[kernel % HYWAIT__TALLIES];
    if (!*row)
        *row = claim_kernel_row(account, wait->name);
    if (*row != &queue->row)
        name_policy(*row, wait->policy);
    if (wait->estimate_ns)
        (*row)->estimate_ns = queue->row.estimate_ns = wait->estimate_ns;
    queue->driver_wait_spins = wait->driver_wait_spins;
    queue->unmet_budgets = wait->unmet_budgets;
    queue->uring_error = wait->uring_error;

    int64_t figures[FIGURE_COUNT] = {0};
    list_figures(wait, figures);
    if (account->of_library) {
        catch_termination();
        count(figures, mechanism_of(wait), wait->failures > 0);
        /* Its start was not seen, so only the waiter's own CPU is known to lie within it. */
        sample(0);
        buffer->waiting_ns += figures[FIGURE_WAITED_NS];
        buffer->waiting_cpu_ns += figures[FIGURE_CPU_NS];
    } else {
        add_to_call(*row, wait);
    }
    book(*row, figures);
}

static void close_account(struct account *account)
{
    free(account);
}

__attribute__((visibility("default"))) const struct hywait__observer hywait_observer_1 = {
    open_account, set_policy, add_wait, close_account};

int64_t account_begin_wait(void)
{
    if (!buffer)
        return 0;
    catch_termination();
    call = (struct call){.is_open = true};
    return sample(+1);
}

void account_end_wait(struct account *account, int64_t started_ns)
{
    if (!buffer)
        return;
    struct report_queue *queue = account ? account->row : &buffer->other_queues;
    /* What went round the engine was the driver's. */
    int64_t unseen_ns = hywait__max(sample(-1) - started_ns - call.booked_ns, 0);
    int64_t figures[FIGURE_COUNT] = {
        [FIGURE_WAITED_NS] = unseen_ns,
        [FIGURE_CPU_NS] = queue->driver_wait_spins ? unseen_ns : 0,
        [FIGURE_NATIVE_NS] = unseen_ns,
    };
    count(figures, call.row ? call.mechanism : HYWAIT_NATIVE, call.failed);
    book(call.row ? call.row : &queue->row, figures);
    call = (struct call){0};
}

void account_add_enqueue(struct account *account, int64_t took_ns)
{
    if (account)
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

/* Processes share a rule's entry, as it need match in only one of them. */
static void list_rule(struct hywait__rule *rule)
{
    char text[sizeof buffer->rules->text];
    int length =
        snprintf(text, sizeof text, "%s:%.64s=%.64s", hywait__selector_names[rule->selector.kind],
                 rule->selector.pattern, rule->policy);
    if (rule->file)
        snprintf(text + length, sizeof text - (size_t)length, " (line %u of %s)", rule->line,
                 rule->file);
    uint32_t slot = 0, listed = (uint32_t)hywait__min(buffer->rule_count, REPORT_MAX_RULES);
    while (slot < listed && strncmp(buffer->rules[slot].text, text, sizeof text) != 0)
        slot++;
    if (slot == listed && (slot = buffer->rule_count++) < REPORT_MAX_RULES)
        memcpy(buffer->rules[slot].text, text, strlen(text) + 1);
    rule->matched = slot < REPORT_MAX_RULES ? &buffer->rules[slot].matched : NULL;
}

/*
 * The first process reports. One that outlives it, as a daemon does, brings the report up to date.
 * So does one that gets SIGTERM, if that signal would end the first process without a report.
 */
static bool should_report(bool is_terminated)
{
    return buffer->creator == getpid() ||
           (buffer->has_news && (buffer->was_written || kill(buffer->creator, 0) != 0 ||
                                 (is_terminated && buffer->creator_lacks_handler)));
}

/* This runs after the program's exit handlers, or in a signal's. It takes no lock and no memory. */
static void settle_accounts(bool is_terminated)
{
    static _Atomic pid_t begun_in, done_in;
    if (!buffer)
        return;
    sample(0);
    if (!target)
        return;
    /* An exit and a signal may race, and either could end the process in the other's write. */
    pid_t self = getpid();
    if (atomic_exchange(&begun_in, self) == self && self != INIT_PID) {
        for (int i = 0; i < SETTLE_POLLS && done_in != self; i++)
            nanosleep(&(struct timespec){.tv_nsec = SETTLE_POLL_NS}, NULL);
        return;
    }
    if (should_report(is_terminated))
        summary_write(buffer, target);
    done_in = self;
}

__attribute__((destructor)) static void settle_at_exit(void)
{
    settle_accounts(false);
}

static void unblock(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
}

static void end_now(int unused)
{
    (void)unused;
    signal(SIGTERM, SIG_DFL);
    unblock(SIGTERM);
    raise(SIGTERM);
}

static bool termination_goes_to(sighandler_t handler)
{
    struct sigaction action;
    return sigaction(SIGTERM, NULL, &action) == 0 && action.sa_handler == handler;
}

static void report_and_end(int number)
{
    int program_errno = errno;
    /* A handler that the program set later may pass the signal on, and expects to live. */
    if (termination_goes_to(report_and_end)) {
        /* The report may go to a pipe that nobody reads. */
        if (getpid() != INIT_PID) {
            signal(SIGALRM, end_now);
            alarm(LONGEST_REPORT_S);
            unblock(SIGALRM);
        }
        settle_accounts(true);
        end_now(number);
    }
    errno = program_errno;
}

/*
 * A program that finds a handler there may not set its own, or may leave its death to that one. So
 * this is put off until there is something to lose: a wait, or a child that may make some.
 */
static void catch_termination(void)
{
    if (!target || has_tried_handler || atomic_exchange(&has_tried_handler, true))
        return;
    if (buffer->creator == getpid())
        buffer->creator_lacks_handler = false;
    /* A program that handles or ignores the signal ends in its own way, even if it began just now.
     */
    const struct sigaction ours = {.sa_handler = report_and_end, .sa_flags = SA_RESTART};
    struct sigaction replaced;
    if (termination_goes_to(SIG_DFL) && sigaction(SIGTERM, &ours, &replaced) == 0 &&
        replaced.sa_handler != SIG_DFL)
        sigaction(SIGTERM, &replaced, NULL);
}

static void restart_in_child(void)
{
    waiters = 0;
    sampled_cpu_ns = hywait__process_cpu_ns();
    if (atomic_exchange(&has_tried_handler, false) && termination_goes_to(report_and_end))
        signal(SIGTERM, SIG_DFL);
}

static void prepare_to_report(const char *wanted)
{
    static char path[PATH_MAX];
    /* A daemon leaves its folder. */
    if (*wanted != '/' && strcmp(wanted, REPORT_TO_STDERR) != 0 && getcwd(path, sizeof path) &&
        strlen(path) + 1 + strlen(wanted) < sizeof path) {
        sprintf(path + strlen(path), "/%s", wanted);
        wanted = path;
    }
    target = wanted;
    summary_prepare();
    if (buffer->creator == getpid())
        buffer->creator_lacks_handler = true;
}

void accounts_start(void)
{
    hywait__become_drop_in(&hywait_observer_1);
    const char *wanted = setting_report_target();
    buffer = report_join();
    if (!buffer && wanted && !(buffer = report_create(program_invocation_name)))
        hywait__notice("there will be no report: %s", strerror(errno));
    if (!buffer)
        return;
    buffer->processes++;
    sampled_cpu_ns = hywait__process_cpu_ns();
    pthread_atfork(catch_termination, NULL, restart_in_child);
    for (size_t i = 0; rules_at(i); i++)
        list_rule(rules_at(i));
    if (wanted)
        prepare_to_report(wanted);
}
