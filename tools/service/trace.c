/* hywait trace. The process records into a file with no name, which this command copies out. */
#include <argp.h>
#include <errno.h>
#include <error.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/common/command.h"
#include "tools/common/files.h"
#include "tools/common/text.h"
#include "tools/service/commands.h"
#include "tools/service/pages.h"

#define DEFAULT_SECONDS 10
#define LEAST_SECONDS 0.5
#define MOST_SECONDS 600
#define MARGIN_NS (5 * HYWAIT__SECOND)

enum {
    KEY_SECONDS = 0x100,
    KEY_FORCE
};

struct request {
    const char *target;
    char *path;
    int64_t length_ns;
    bool forces;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;
    if (key == KEY_SECONDS) {
        char *unit;
        double seconds = strtod(argument, &unit);
        unit = hywait__trim(unit);
        if ((*unit && strcasecmp(unit, "s") != 0) ||
            !(seconds >= LEAST_SECONDS && seconds <= MOST_SECONDS))
            argp_error(state, "--seconds takes a number from %g to %d", LEAST_SECONDS,
                       MOST_SECONDS);
        request->length_ns = (int64_t)(seconds * 1e9);
    } else if (key == KEY_FORCE) {
        request->forces = true;
    } else if (key == ARGP_KEY_ARG && state->arg_num == 0) {
        request->target = argument;
    } else if (key == ARGP_KEY_ARG && state->arg_num == 1) {
        request->path = argument;
    } else if (key == ARGP_KEY_END && !request->path) {
        argp_error(state, "name a process, and a file for its trace");
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

/* A process that has both the library and the drop-in is traced where it waited last. */
static struct found *choose(struct found *list)
{
    struct found *latest = list;
    int64_t latest_ns = 0;
    for (struct found *found = list; found; found = found->next) {
        if (found->pid != list->pid) {
            error(0, 0, "both %s and %s match: give one PID", list->label, found->label);
            return NULL;
        }
        for (size_t i = 0; i < HYWAIT__PAGE_ROWS; i++) {
            const struct hywait__counts *totals = &found->page.rows[i].totals;
            if (totals->of[HYWAIT__WAITS] && totals->at_ns > latest_ns) {
                latest = found;
                latest_ns = totals->at_ns;
            }
        }
    }
    return latest;
}

/* Gives the order's serial number, or 0. A length of 0 withdraws the order before. */
static uint32_t order_trace(struct found *found, int64_t length_ns)
{
    struct hywait__order order = {.trace_ns = length_ns};
    int fd = page_begin_orders(found);
    bool is_given = fd >= 0 && page_give_order(found, fd, &found->page.trace_order, &order);
    if (fd >= 0)
        close(fd);
    return is_given ? order.serial : 0;
}

/* Gives the file that the process is recording into, or -1 with a message. */
static int start(struct found *found, int64_t length_ns)
{
    const struct hywait__page *page = &found->page;
    uint32_t serial = order_trace(found, length_ns);
    if (!serial)
        return -1;
    int64_t deadline_ns = hywait_after(hywait__max(length_ns, MARGIN_NS));
    bool is_there;
    while ((is_there = page_refresh(found)) && page->trace_serial != serial &&
           hywait__now() < deadline_ns)
        page_pause();
    /* That reading may have had the serial, but not yet the rest of the answer. */
    bool has_answered = page->trace_serial == serial && (is_there = page_refresh(found));
    int fd =
        has_answered && !page->trace_error ? page_open_file(found->pid, page->trace_inode) : -1;
    if (is_there && !has_answered) {
        if (page->trace_order.serial == serial)
            order_trace(found, 0);
        error(0, 0, "%s is idle, or in one long wait inside the driver: nothing was traced",
              found->label);
    } else if (page->trace_error == EALREADY) {
        error(0, 0, "%s is being traced already", found->label);
    } else if (fd < 0) {
        error(0, is_there ? page->trace_error : ESRCH, "cannot trace %s", found->label);
    }
    return fd;
}

static int copy(int from, int to)
{
    static char bytes[1 << 16];
    struct stat file;
    if (fstat(to, &file) == 0 && S_ISREG(file.st_mode) && ftruncate(to, 0) != 0)
        return errno;
    ssize_t count = 0;
    for (off_t done = 0; done < HYWAIT_MAX_TRACE_BYTES &&
                         (count = pread(from, bytes, sizeof bytes, done)) > 0 &&
                         (count = write(to, bytes, (size_t)count)) > 0;)
        done += count;
    return count < 0 ? errno : 0;
}

static bool record(const struct request *request, struct found *found, int output)
{
    int trace = start(found, request->length_ns);
    if (trace < 0)
        return false;
    /* The process holds a lock on the file until it has completed it, or has ended. */
    int64_t deadline_ns = hywait_after(request->length_ns + MARGIN_NS);
    while (flock(trace, LOCK_SH | LOCK_NB) != 0 && hywait__now() < deadline_ns)
        page_pause();
    int cause = copy(trace, output);
    close(trace);
    if (cause)
        error(0, cause, "cannot write the trace");
    return !cause;
}

static bool trace_to_file(const struct request *request, struct found *found)
{
    const char *shown = text_make_printable(strdupa(request->path));
    if (!request->forces && process_status_field(found->pid, "Seccomp") > 0) {
        error(0, 0,
              "%s has a seccomp filter, which might kill it for starting a trace. Add --force if "
              "the filter allows threads and files, as Docker's and systemd's @system-service do.",
              found->label);
        return false;
    }
    if (is_program(request->path)) {
        error(0, 0, "'%s' is a program: name a file for the trace", shown);
        return false;
    }
    bool is_new = access(request->path, F_OK) != 0;
    int output = open(request->path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (output < 0) {
        error(0, errno, "cannot write the trace to '%s'", shown);
        return false;
    }
    bool is_recorded = record(request, found, output);
    close(output);
    if (!is_recorded && is_new)
        unlink(request->path);
    return is_recorded;
}

int trace_command(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"seconds", KEY_SECONDS, "N", 0, "How long to record; 10 by default", 0},
        {"force", KEY_FORCE, NULL, 0, "Trace a process even if it has a seccomp filter", 0},
        {0}};
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "PID|PROGRAM FILE",
        .doc = "Record a running process's waits for a while, for Perfetto and hywait tune.",
    };
    struct request request = {.length_ns = DEFAULT_SECONDS * HYWAIT__SECOND};
    if (argp_parse(&parser, argc, argv, 0, NULL, &request) || !request.path)
        return EXIT_USAGE;
    struct found *list = pages_find(request.target), *found = choose(list);
    bool succeeded = found && trace_to_file(&request, found);
    pages_free(list);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
