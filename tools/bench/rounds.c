#include "tools/bench/rounds.h"

#include <errno.h>
#include <error.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/bench/unmet.h"
#include "tools/common/child.h"
#include "tools/common/modules.h"
#include "tools/common/text.h"
#include "tools/simgpu/simgpu.h"

#define START_TIMEOUT_NS (60 * HYWAIT__SECOND)
#define CELL_GRACE_NS (20 * HYWAIT__SECOND)
#define EXIT_TIMEOUT_NS (5 * HYWAIT__SECOND)
#define QUICK_LAST_ROUND_NS (8 * HYWAIT__SECOND) /* A quick run starts no round after this. */
#define MAX_ADDED_ARGUMENTS 14

struct run {
    struct bench_results *results;
    const struct bench_plan *plan;
    const struct bench_choice *choice;
    char *const *arguments;
    struct child workers[BENCH_MAX_METHODS]; /* Each under the first method that it runs. */
    int report_files[BENCH_MAX_METHODS];
    int64_t started_ns;
    size_t cells_done;
};

/* The methods whose processes are alive together. */
struct batch {
    size_t count;
    size_t methods[BENCH_MAX_METHODS];
};

void bench_results_init(struct bench_results *results, const struct bench_plan *plan)
{
    size_t cells = plan->method_count * plan->workload_count * plan->options.rounds;
    *results = (struct bench_results){plan, bench_allocate(cells, sizeof *results->samples), {""}};
}

void bench_results_free(struct bench_results *results)
{
    free(results->samples);
}

struct bench_sample *bench_result(const struct bench_results *results, size_t method,
                                  size_t workload, unsigned round)
{
    const struct bench_plan *plan = results->plan;
    size_t row = method * plan->workload_count + workload;
    return &results->samples[row * plan->options.rounds + round];
}

static size_t process_of(const struct bench_plan *plan, size_t method)
{
    while (plan->methods[method].shares_process)
        method--;
    return method;
}

struct worker_start {
    const struct bench_method *method;
    struct bench_choice choice;
    char *const *arguments;
    const char *plugin;
    char report_option[32];
};

static size_t add_launcher(const char **argv, const char *launcher,
                           const struct worker_start *start)
{
    const struct bench_method *method = start->method;
    size_t count = 0;
    argv[count++] = method->launcher ? method->launcher : launcher;
    argv[count++] = "run";
    argv[count++] = "--policy";
    argv[count++] = method->policy ? method->policy : "balanced";
    if (start->plugin && !method->launcher) {
        argv[count++] = "--plugin";
        argv[count++] = start->plugin;
    }
    if (method->queue_rule) {
        argv[count++] = "--queue";
        argv[count++] = method->queue_rule;
    }
    if (method->reports_unmet)
        argv[count++] = start->report_option;
    argv[count++] = "--";
    return count;
}

static int execute_worker(int channel, const void *argument)
{
    const struct worker_start *start = argument;
    char launcher[PATH_MAX], self[PATH_MAX], worker_option[32];
    if (!find_launcher(launcher) || !find_module(MODULE_BENCH, self) ||
        (start->choice.own_driver && !bench_apis[start->choice.api]->use_simulator()) ||
        (start->method->quirks && setenv(SIMGPU_VARIABLE, start->method->quirks, 1) != 0))
        return EXIT_FAILURE;
    snprintf(worker_option, sizeof worker_option, "--worker=%d", channel);

    size_t given = 0;
    while (start->arguments[given])
        given++;
    const char **argv = bench_allocate(given + MAX_ADDED_ARGUMENTS, sizeof *argv);
    size_t count = start->method->drop_in ? add_launcher(argv, launcher, start) : 0;
    argv[count++] = self;
    argv[count++] = worker_option;
    memcpy(argv + count, start->arguments, given * sizeof *argv);
    execv(argv[0], (char *const *)argv);
    error(0, errno, "cannot start a method's process");
    free(argv);
    return EXIT_FAILURE;
}

static void clear_progress(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

static void fail_process(struct run *run, size_t process, const char *why)
{
    for (size_t method = 0; method < run->plan->method_count; method++) {
        if (process_of(run->plan, method) == process) {
            snprintf(run->results->errors[method], BENCH_ERROR_SIZE, "%s", why);
            text_make_printable(run->results->errors[method]);
        }
    }
    clear_progress();
    error(0, 0, "%s: %s", run->plan->methods[process].name, run->results->errors[process]);
}

static void start_worker(struct run *run, size_t process)
{
    struct worker_start start = {&run->plan->methods[process], *run->choice, run->arguments,
                                 run->plan->options.plugin, ""};
    if (start.method->reports_unmet) {
        run->report_files[process] = memfd_create("report", 0);
        snprintf(start.report_option, sizeof start.report_option, "--report=/dev/fd/%d",
                 run->report_files[process]);
    }
    if (start.method->quirks)
        start.choice =
            (struct bench_choice){.api = run->choice->api, .own_driver = true, .ticks_per_ns = 1};
    int result = child_start(&run->workers[process], execute_worker, &start);
    if (result)
        fail_process(run, process, strerror(-result));
    else
        child_send(run->workers[process].channel, &(struct bench_start){start.choice, process},
                   sizeof(struct bench_start));
}

static void describe_end(char why[BENCH_ERROR_SIZE], int status)
{
    if (WIFSIGNALED(status))
        snprintf(why, BENCH_ERROR_SIZE, "its process died: %s", strsignal(WTERMSIG(status)));
    else
        snprintf(why, BENCH_ERROR_SIZE, "its process exited with status %d", WEXITSTATUS(status));
}

/* Sends the request, if any, and awaits the reply. A process that fails is ended and noted. */
static struct bench_sample ask(struct run *run, size_t process, const struct bench_request *request,
                               int64_t timeout_ns)
{
    struct child *worker = &run->workers[process];
    struct bench_reply reply = {0};
    if (!worker->pid)
        return reply.sample;
    if (request)
        child_send(worker->channel, request, sizeof *request);
    int result = child_receive(worker->channel, &reply, sizeof reply, timeout_ns);
    if (!result && !reply.error[0])
        return reply.sample;

    int status = child_finish(worker, result == -ETIMEDOUT ? 0 : EXIT_TIMEOUT_NS);
    if (result == -ETIMEDOUT)
        snprintf(reply.error, sizeof reply.error, "no answer in %s",
                 format_duration((double)timeout_ns).text);
    else if (result)
        describe_end(reply.error, status);
    fail_process(run, process, reply.error);
    return (struct bench_sample){0};
}

static int64_t cell_timeout_ns(const struct run *run)
{
    /* A warm-up, or a cell's least number of waits, can far outlast the time that it aims for. */
    const struct bench_options *options = &run->plan->options;
    double grace_ns = (double)CELL_GRACE_NS * fmax(1, options->scale / 10);
    return (int64_t)grace_ns * (run->choice->is_gpu ? 1 : 6) + 30 * options->cell_ns +
           (int64_t)options->count * HYWAIT__MS;
}

/* A terminal gets one line that changes; a log gets a line for each round, unless the run is quick.
 */
static void show_progress(const struct run *run, const struct bench_request *request,
                          bool starts_round)
{
    const struct bench_plan *plan = run->plan;
    size_t cells = plan->method_count * plan->workload_count * plan->options.rounds;
    bool terminal = isatty(STDERR_FILENO);
    if (!terminal && (!starts_round || plan->options.quick))
        return;
    clear_progress();
    fprintf(stderr, "%3zu%%  round %u of %u", 100 * run->cells_done / cells, request->round + 1,
            plan->options.rounds);
    if (plan->methods[request->method].alone)
        fprintf(stderr, ", %s alone", plan->methods[process_of(plan, request->method)].name);
    if (terminal)
        fprintf(stderr, ": %s", plan->workloads[request->workload].name);
    else
        fputc('\n', stderr);
}

static int burn(int channel, const void *unused)
{
    (void)unused;
    char nothing;
    while (child_receive(channel, &nothing, sizeof nothing, 0) == -ETIMEDOUT)
        bench_work(HYWAIT__MS);
    return EXIT_SUCCESS;
}

static size_t start_burners(struct child burners[CPU_SETSIZE])
{
    cpu_set_t cores;
    size_t count = 0;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0)
        bench_fail("cannot count the cores: %s", strerror(errno));
    for (; count < (size_t)CPU_COUNT(&cores); count++)
        if (child_start(&burners[count], burn, NULL) != 0)
            bench_fail("cannot start the processes that keep the host busy");
    return count;
}

static void run_workload(struct run *run, const struct batch *batch, size_t workload,
                         unsigned round)
{
    struct child burners[CPU_SETSIZE];
    size_t burning = run->plan->workloads[workload].busy_host ? start_burners(burners) : 0;
    /* Each round starts further along, so that no method always comes first. */
    size_t first = round * batch->count / run->plan->options.rounds;
    for (size_t turn = 0; turn < batch->count; turn++, run->cells_done++) {
        size_t method = batch->methods[(first + turn) % batch->count];
        const struct bench_request request = {false, method, workload, round};
        show_progress(run, &request, workload == 0 && turn == 0);
        *bench_result(run->results, method, workload, round) =
            ask(run, process_of(run->plan, method), &request, cell_timeout_ns(run));
    }
    while (burning)
        child_finish(&burners[--burning], 0);
}

static void start_batch(struct run *run, const struct batch *batch)
{
    const struct bench_method *methods = run->plan->methods;
    for (size_t i = 0; i < batch->count; i++)
        if (!methods[batch->methods[i]].shares_process)
            start_worker(run, batch->methods[i]);
    for (size_t i = 0; i < batch->count; i++)
        ask(run, batch->methods[i], NULL, START_TIMEOUT_NS);
    if (run->choice->is_gpu)
        ask(run, batch->methods[0], &(struct bench_request){.warm_up = true}, START_TIMEOUT_NS);
}

static void finish_batch(struct run *run)
{
    for (size_t i = 0; i < run->plan->method_count; i++)
        if (run->workers[i].pid)
            child_dismiss(&run->workers[i]);
    for (size_t i = 0; i < run->plan->method_count; i++) {
        if (!run->workers[i].pid)
            continue;
        child_finish(&run->workers[i], EXIT_TIMEOUT_NS);
        if (run->plan->methods[i].reports_unmet) {
            bench_read_unmet_budgets(run->results, i, run->report_files[i]);
            close(run->report_files[i]);
        }
    }
}

static bool has_time_for_another_round(const struct run *run)
{
    return !run->plan->options.quick || run->plan->options.simulated_time ||
           hywait__now() - run->started_ns < QUICK_LAST_ROUND_NS;
}

static void run_batch(struct run *run, const struct batch *batch)
{
    if (!batch->count)
        return;
    start_batch(run, batch);
    unsigned round = 0;
    do {
        for (size_t workload = 0; workload < run->plan->workload_count; workload++)
            run_workload(run, batch, workload, round);
    } while (++round < run->plan->options.rounds && has_time_for_another_round(run));
    finish_batch(run);
}

void bench_run_rounds(struct bench_results *results, const struct bench_choice *choice,
                      char *const *arguments)
{
    const struct bench_plan *plan = results->plan;
    struct run run = {results, plan, choice, arguments, .started_ns = hywait__now()};
    struct batch together = {0};
    for (size_t method = 0; method < plan->method_count; method++)
        if (!plan->methods[process_of(plan, method)].alone)
            together.methods[together.count++] = method;
    run_batch(&run, &together);

    for (size_t process = 0; process < plan->method_count; process++) {
        struct batch alone = {0};
        for (size_t method = process; method < plan->method_count; method++)
            if (plan->methods[process].alone && process_of(plan, method) == process)
                alone.methods[alone.count++] = method;
        run_batch(&run, &alone);
    }
    clear_progress();
}
