/* Runs each test, or those whose suite/name matches a pattern, in a process of its own. */
#include "criterion/redirect.h"

#include <err.h>
#include <fnmatch.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define SKIPPED 77
#define JOBS 2

static struct runner_entry *entries;
static atomic_bool test_failed;

static struct job {
    pid_t pid; /* 0 while it is free. */
    const struct runner_entry *test;
    size_t index;
} jobs[JOBS];
static int passed, skipped, failed;

void runner_add(struct runner_entry *entry)
{
    entry->next = entries;
    entries = entry;
}

void runner_fail(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%s:%d: an assertion failed.", file, line);
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
    test_failed = true;
}

void runner_end_test(void)
{
    exit(test_failed ? EXIT_FAILURE : EXIT_SUCCESS);
}

void runner_skip_test(void)
{
    exit(test_failed ? EXIT_FAILURE : SKIPPED);
}

void cr_redirect_stderr(void)
{
    if (dup2(memfd_create("stderr", MFD_CLOEXEC), STDERR_FILENO) < 0)
        err(EXIT_FAILURE, "redirecting");
}

const char *runner_redirected_text(void)
{
    static char text[4096];
    ssize_t length = pread(STDERR_FILENO, text, sizeof text - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    return text;
}

static struct runner_entry suite_of(const struct runner_entry *test)
{
    for (const struct runner_entry *each = entries; each; each = each->next)
        if (!each->name && strcmp(each->suite, test->suite) == 0)
            return *each;
    return (struct runner_entry){0};
}

static void call(void (*step)(void))
{
    if (step)
        step();
}

static _Noreturn void run(const struct runner_entry *test, void *parameter)
{
    struct runner_entry suite = suite_of(test);
    alarm(test->timeout ? test->timeout : suite.timeout);
    call(suite.init);
    call(test->init);
    if (parameter)
        test->run_with(parameter);
    call(test->run);
    call(test->fini);
    call(suite.fini);
    runner_end_test();
}

/* Waits for a test to end, and counts it. NULL if none was running. */
static struct job *reap(void)
{
    int status;
    pid_t pid = wait(&status);
    for (struct job *job = jobs; job < jobs + JOBS; job++) {
        if (job->pid != pid)
            continue;
        const struct runner_entry *test = job->test;
        if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED) {
            skipped++;
        } else if (test->signal ? WIFSIGNALED(status) && WTERMSIG(status) == test->signal
                                : status == 0) {
            passed++;
        } else {
            printf("FAILED: %s/%s, case %zu, with wait status %#x\n", test->suite, test->name,
                   job->index, status);
            failed++;
        }
        job->pid = 0;
        return job;
    }
    return NULL;
}

static void start(const struct runner_entry *test, size_t index, void *parameter)
{
    struct job *job = jobs;
    while (job < jobs + JOBS && job->pid)
        job++;
    if (job == jobs + JOBS && !(job = reap()))
        err(EXIT_FAILURE, "wait");
    *job = (struct job){fork(), test, index};
    if (job->pid < 0)
        err(EXIT_FAILURE, "fork");
    if (job->pid == 0)
        run(test, parameter);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (const struct runner_entry *test = entries; test; test = test->next) {
        char title[256];
        if (!test->name)
            continue;
        snprintf(title, sizeof title, "%s/%s", test->suite, test->name);
        if (argc > 1 && fnmatch(argv[1], title, FNM_EXTMATCH) != 0)
            continue;
        if (!test->parameters) {
            start(test, 0, NULL);
            continue;
        }
        struct criterion_test_params all = test->parameters();
        for (size_t i = 0; i < all.length; i++)
            start(test, i, (char *)all.params + i * all.size);
    }
    while (reap())
        continue;
    printf("%d passed, %d skipped, %d failed\n", passed, skipped, failed);
    return failed || passed + skipped == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
