#include "tests/faults/fault.h"

#include "tests/support/descriptors.h"

#include <hywait/base.h>

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_PLACES 256
#define MAX_ERRORS 4
#define MAX_EXCUSES 3 /* Other threads may have met a lasting fault too. */
#define PATIENCE_S 40
#define SLEEPERS 3 /* The script's thread and the watcher's two keep their rings. */

extern const char __executable_start[]; /* Offsets from here suit addr2line. */

struct place {
    const char *call;
    const void *address;
    int errors[MAX_ERRORS + 1];
    int visits;
};

struct plan {
    const struct place *place; /* NULL for the run that finds the places. */
    int error;
    int visit;
    bool lasts;
};

/* What a run tells its parent. */
static struct findings {
    struct place places[MAX_PLACES];
    size_t place_count;
    atomic_bool struck;
} * findings;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct plan plan;
static atomic_bool armed;

/* Or each run would linger for a second. */
__attribute__((visibility("default"))) const char *__tsan_default_options(void);
const char *__tsan_default_options(void)
{
    return "atexit_sleep_ms=0";
}

void fault_arm(void)
{
    armed = true;
}

void fault_lift(void)
{
    armed = false;
}

bool fault_struck_in(const char *call)
{
    return findings->struck && strcmp(plan.place->call, call) == 0;
}

void fault_excuse(const char *file, int line, const char *call, int error)
{
    static int excuses;
    bool explained = *hywait_last_error() && error != -ETIMEDOUT && error != -ECANCELED;
    if (!findings->struck || !explained || ++excuses > MAX_EXCUSES)
        rig_abort(file, line, call, error);
    fault_lift();
}

static void note_visit(const char *call, const void *address, const int *errors)
{
    struct place *place = findings->places;
    while (place < findings->places + findings->place_count && place->address != address)
        place++;
    REQUIRE(place < findings->places + MAX_PLACES);
    if (place == findings->places + findings->place_count) {
        findings->place_count++;
        *place = (struct place){.call = call, .address = address};
        for (size_t i = 0; i < MAX_ERRORS && errors[i]; i++)
            place->errors[i] = errors[i];
    }
    place->visits++;
}

int fault_decide(const char *call, const void *place, const int *errors)
{
    static int visits;
    if (!armed)
        return 0;
    bool strikes = false;
    pthread_mutex_lock(&lock);
    if (!plan.place)
        note_visit(call, place, errors);
    else if (place == plan.place->address && ++visits == plan.visit)
        findings->struck = strikes = true;
    else
        strikes = plan.lasts && fault_struck_in(call);
    pthread_mutex_unlock(&lock);
    return strikes ? plan.error : 0;
}

static int count_others(void)
{
    return count_descriptors("") - count_descriptors(RING_DESCRIPTOR) - count_status_pages();
}

static _Noreturn void run_in_child(const struct script *script, int log_fd)
{
    dup2(log_fd, STDERR_FILENO);
    alarm(PATIENCE_S);
    int others = count_others();
    script->run();
    fault_lift();
    const char *policy = getenv("HYWAIT_POLICY");
    int rings = policy && strstr(policy, "io-uring=off") ? 0 : SLEEPERS;
    REQUIRE(count_others() == others && count_descriptors(RING_DESCRIPTOR) <= rings);
    REQUIRE(count_status_pages() <= 1);
    exit(EXIT_SUCCESS); /* LeakSanitizer has the last word. */
}

static void describe_failure(const struct script *script, int status, int log_fd)
{
    printf("%s %s", script->name,
           WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM ? "hung" : "went wrong");
    if (plan.place)
        printf(" when %s gave %d at offset %#tx, %s visit %d", plan.place->call, plan.error,
               (const char *)plan.place->address - __executable_start, plan.lasts ? "from" : "on",
               plan.visit);
    char log[4096];
    ssize_t length = pread(log_fd, log, sizeof log, 0);
    printf("\n%.*s", length > 0 ? (int)length : 0, log);
}

static bool survives(const struct script *script)
{
    int status, log_fd = memfd_create("log", MFD_CLOEXEC);
    REQUIRE(log_fd >= 0);
    findings->struck = false;
    fflush(stdout);
    pid_t child = fork();
    if (child == 0)
        run_in_child(script, log_fd);
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child);
    if (status)
        describe_failure(script, status, log_fd);
    close(log_fd);
    return status == 0;
}

static int explore(const struct script *script)
{
    static const struct plan timings[] = {{.visit = 1}, {.visit = 2}, {.visit = 1, .lasts = true}};
    plan = (struct plan){0};
    findings->place_count = 0;
    if (!survives(script))
        return 1;
    int struck = 0, failures = 0;
    for (const struct place *place = findings->places;
         place < findings->places + findings->place_count; place++) {
        for (const int *error = place->errors; *error; error++) {
            for (size_t i = 0; i < COUNT_OF(timings); i++) {
                plan = (struct plan){place, *error, timings[i].visit, timings[i].lasts};
                if (plan.visit > place->visits)
                    continue;
                failures += !survives(script);
                struck += findings->struck;
            }
        }
    }
    printf("%-16s %3zu places, %3d faults struck, %d went wrong\n", script->name,
           findings->place_count, struck, failures);
    return struck ? failures : 1;
}

int fault_explore(const struct script *scripts, size_t count)
{
    findings =
        mmap(NULL, sizeof *findings, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(findings != MAP_FAILED);
    int failures = 0;
    for (size_t i = 0; i < count; i++)
        failures += explore(&scripts[i]);
    munmap(findings, sizeof *findings);
    return failures;
}
