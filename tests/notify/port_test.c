/* Ports in real time, with the watcher and without. */
#include "tests/notify/loop.h"

#include "engine/opencl/cl.h"

#include <criterion/criterion.h>
#include <criterion/parameterized.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(port, .timeout = 120);

struct setting {
    char quirks[40];
    bool threadless;
};

static struct criterion_test_params every_setting(void)
{
    static const char *quirks[] = {"late-callbacks",
                                   "sleep-wait,prompt-callbacks",
                                   "lazy,batch",
                                   "status-in-wait",
                                   "blocking-query",
                                   "publish-in-wait",
                                   "prompt-callbacks,mute-failures"};
    static struct setting settings[2 * COUNT_OF(quirks)];
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        snprintf(settings[i].quirks, sizeof settings[i].quirks, "%s", quirks[i / 2]);
        settings[i].threadless = i % 2;
    }
    return cr_make_param_array(struct setting, settings, COUNT_OF(settings));
}

static struct rig rig;
static hywait_port *port;

static void set_up(const char *quirks, bool threadless)
{
    rig = rig_open(quirks);
    port = open_port(threadless);
}

static void tear_down(void)
{
    struct hywait_completion extra;
    hywait_port_close(port);
    cr_assert_eq(hywait_port_drain(port, &extra, 1), 0, "a completion was left or repeated");
    hywait_port_destroy(port);
    close_after_watcher(&rig);
}

#define IN_EVERY_SETTING(name)                       \
    static void name(void);                          \
    ParameterizedTestParameters(port, name)          \
    {                                                \
        return every_setting();                      \
    }                                                \
    ParameterizedTest(struct setting *s, port, name) \
    {                                                \
        set_up(s->quirks, s->threadless);            \
        name();                                      \
        tear_down();                                 \
    }                                                \
    static void name(void)

IN_EVERY_SETTING(unflushed_reads_arrive_in_order_with_their_data)
{
    cl_uint ticks[3] = {0};
    for (cl_uint i = 0; i < 3; i++) {
        cl_event read;
        clReleaseEvent(rig_run(&rig, rig.queue, 5 * MS + i));
        REQUIRE_OK(clEnqueueReadBuffer(rig.queue, rig.out, CL_FALSE, 0, sizeof *ticks, &ticks[i], 0,
                                       NULL, &read));
        add_and_release(port, read, i);
    }
    for (cl_uint i = 0; i < 3; i++) {
        expect_completion(port, i, CL_COMPLETE);
        cr_assert_eq(ticks[i], 5 * MS + i);
    }
}

IN_EVERY_SETTING(a_failure_comes_with_the_drivers_code)
{
    add_and_release(port, rig_run_failing(&rig, rig.queue, MS, CL_OUT_OF_RESOURCES), 1);
    expect_completion(port, 1, CL_OUT_OF_RESOURCES);
    cl_event gate = rig_user_event(&rig);
    REQUIRE_OK(hywait_port_add(port, gate, 2, NULL));
    open_gate(gate, -5);
    expect_completion(port, 2, -5);
}

IN_EVERY_SETTING(a_stuck_queue_holds_up_no_other)
{
    cl_command_queue stuck = rig_queue(&rig, 0);
    cl_event gate = rig_user_event(&rig);
    add_and_release(port, rig_run_after(&rig, stuck, US, gate), 1);
    add_and_release(port, rig_run(&rig, stuck, US), 2);
    add_and_release(port, rig_run(&rig, rig.queue, 30 * MS), 3);
    expect_completion(port, 3, CL_COMPLETE);
    open_gate(gate, CL_COMPLETE);
    expect_completion(port, 1, CL_COMPLETE);
    expect_completion(port, 2, CL_COMPLETE);
    clReleaseCommandQueue(stuck);
}

IN_EVERY_SETTING(an_earlier_command_is_not_held_behind_a_stuck_one_that_was_added_first)
{
    cl_event gate = rig_user_event(&rig);
    cl_event earlier = rig_run(&rig, rig.queue, 2 * MS);
    clFlush(rig.queue);
    add_and_release(port, rig_run_after(&rig, rig.queue, US, gate), 2);
    add_and_release(port, earlier, 1);
    add_and_release(port, rig_run(&rig, rig.queue, US), 3);
    expect_completion(port, 1, CL_COMPLETE);
    open_gate(gate, CL_COMPLETE);
    expect_completion(port, 2, CL_COMPLETE);
    expect_completion(port, 3, CL_COMPLETE);
}

IN_EVERY_SETTING(an_out_of_order_queue_delivers_as_commands_end)
{
    cl_command_queue queue = rig_queue(&rig, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_event gate = rig_user_event(&rig);
    add_and_release(port, rig_run_after(&rig, queue, US, gate), 1);
    add_and_release(port, rig_run(&rig, queue, MS), 2);
    expect_completion(port, 2, CL_COMPLETE);
    open_gate(gate, CL_COMPLETE);
    expect_completion(port, 1, CL_COMPLETE);
    clReleaseCommandQueue(queue);
}

IN_EVERY_SETTING(a_cancelled_entry_completes_once_and_spares_the_rest)
{
    cl_event gate = rig_user_event(&rig);
    hywait_ticket tickets[4];
    for (uint64_t i = 0; i < 4; i++)
        tickets[i] = add_and_release(port, rig_run_after(&rig, rig.queue, US, gate), i);
    for (uint64_t i = 0; i < 4; i += 2) {
        cr_assert_eq(hywait_port_cancel(port, tickets[2 - i]), 0);
        cr_assert_eq(hywait_port_cancel(port, tickets[2 - i]), -ENOENT);
        expect_completion(port, 2 - i, HYWAIT_CANCELLED);
    }
    open_gate(gate, CL_COMPLETE);
    expect_completion(port, 1, CL_COMPLETE);
    expect_completion(port, 3, CL_COMPLETE);
    cr_assert_eq(hywait_port_cancel(port, tickets[3]), -ENOENT);
}

IN_EVERY_SETTING(closing_cancels_what_is_pending_and_refuses_more)
{
    cl_event gate = rig_user_event(&rig);
    REQUIRE_OK(hywait_port_add(port, gate, 1, NULL));
    hywait_port_close(port);
    struct hywait_completion completions[2];
    cr_assert_eq(hywait_port_drain(port, completions, 2), 1);
    cr_assert_eq(completions[0].status, HYWAIT_CANCELLED);
    cr_assert_eq(hywait_port_add(port, gate, 2, NULL), -ESHUTDOWN);
    open_gate(gate, CL_COMPLETE);
}

IN_EVERY_SETTING(the_descriptor_is_readable_only_until_all_is_drained)
{
    cr_assert_not(is_readable(hywait_port_fd(port), 0));
    cl_event gate = rig_user_event(&rig);
    for (uint64_t i = 0; i < 2; i++)
        REQUIRE_OK(hywait_port_add(port, gate, i, NULL));
    hywait_port_close(port);
    for (int i = 0; i < 2; i++)
        next_completion(port);
    cr_assert_not(is_readable(hywait_port_fd(port), 5));
    cr_assert_eq(hywait_port_next_look(port), HYWAIT_FOREVER);
    open_gate(gate, CL_COMPLETE);
}

IN_EVERY_SETTING(a_fed_queue_runs_no_further_ahead_than_two_long_kernels)
{
    hywait_queue *queue;
    cl_event events[6];
    REQUIRE_OK(hywait_attach(rig.queue, NULL, &queue));
    for (size_t i = 0; i < COUNT_OF(events); i++) {
        events[i] = rig_run(&rig, rig.queue, 6 * MS);
        cr_assert_eq(hywait_feed(queue, HYWAIT_FOREVER, NULL), 0);
        cr_assert(i == 0 || rig.sim->end_ns(events[i - 1]) >= 0);
    }
    for (uint64_t i = 0; i < COUNT_OF(events); i++) {
        add_and_release(port, events[i], i);
        expect_completion(port, i, CL_COMPLETE);
    }
    hywait_detach(queue);
}

Test(port, one_loop_serves_a_timer_while_kernels_are_pending)
{
    set_up("lazy", false);
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    REQUIRE_OK(timerfd_settime(timer, 0, &(struct itimerspec){{0, 5 * MS}, {0, 5 * MS}}, NULL));
    int loop = epoll_create1(0);
    int fds[] = {timer, hywait_port_fd(port)};
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        REQUIRE_OK(
            epoll_ctl(loop, EPOLL_CTL_ADD, fds[i], &(struct epoll_event){EPOLLIN, {.fd = fds[i]}}));
    cl_event gate = rig_user_event(&rig);
    for (uint64_t i = 0; i < 3; i++)
        add_and_release(port, rig_run_after(&rig, rig.queue, 30 * MS, gate), i);
    for (uint64_t ticks = 0, done = 0, expired; done < 3;) {
        struct epoll_event ready;
        cr_assert_eq(epoll_wait(loop, &ready, 1, PATIENCE_MS), 1);
        if (ready.data.fd != timer)
            expect_completion(port, done++, CL_COMPLETE);
        else if (read(timer, &expired, sizeof expired) > 0 && ++ticks == 3)
            open_gate(gate, CL_COMPLETE);
    }
    cr_assert_eq(rig.sim->counters().callbacks, 0, "the driver's late callbacks were used");
    tear_down();
}

Test(port, serves_several_contexts_and_keeps_ports_apart)
{
    set_up("", false);
    struct rig second = rig_open("");
    hywait_port *other = open_port(false);
    cl_event gate = rig_user_event(&rig);
    hywait_ticket ticket = add_and_release(port, rig_run_after(&rig, rig.queue, US, gate), 1);
    add_and_release(other, rig_run(&rig, rig.queue, US), 2);
    add_and_release(port, rig_run(&second, second.queue, MS), 3);
    cr_assert_eq(hywait_port_cancel(other, ticket), -ENOENT);
    cr_assert_eq(hywait_callback_cancel(ticket), -ENOENT);
    hywait_port_destroy(other);
    expect_completion(port, 3, CL_COMPLETE);
    open_gate(gate, CL_COMPLETE);
    expect_completion(port, 1, CL_COMPLETE);
    rig_close(&second);
    tear_down();
}

/* A driver may run the program's callbacks from inside any of its calls. */
static cl_int release_and_call_back(cl_event event)
{
    hywait__cl.clReleaseEvent = clReleaseEvent;
    add_and_release(port, rig_run(&rig, rig.queue, MS), 2);
    cr_assert_eq(hywait_port_drain(port, NULL, 0), 0);
    return clReleaseEvent(event);
}

Test(port, a_threadless_one_may_be_used_from_inside_its_own_drain)
{
    set_up("", true);
    cl_event gate = rig_user_event(&rig);
    REQUIRE_OK(clSetUserEventStatus(gate, CL_COMPLETE));
    add_and_release(port, gate, 1);
    hywait__cl.clReleaseEvent = release_and_call_back;
    expect_completion(port, 1, CL_COMPLETE);
    expect_completion(port, 2, CL_COMPLETE);
    tear_down();
}

/* As if the helper thread that makes an unknown driver's first query were preempted. */
static cl_int delay_first_query(cl_event event, cl_uint what, size_t size, void *value,
                                size_t *written)
{
    static atomic_bool delayed;
    if (what == CL_EVENT_COMMAND_EXECUTION_STATUS && !atomic_exchange(&delayed, true))
        rig_sleep(300 * MS);
    return clGetEventInfo(event, what, size, value, written);
}

Test(port, a_helper_that_answers_too_late_keeps_no_event)
{
    set_up("", true);
    hywait__cl.clGetEventInfo = delay_first_query;
    cl_event gates[] = {rig_user_event(&rig), rig_user_event(&rig)};
    for (uint64_t i = 0; i < COUNT_OF(gates); i++)
        REQUIRE_OK(hywait_port_add(port, gates[i], i, NULL));
    for (uint64_t i = 0; i < COUNT_OF(gates); i++) {
        open_gate(gates[i], CL_COMPLETE);
        expect_completion(port, i, CL_COMPLETE);
    }
    tear_down();
}

Test(port, works_on_pocl)
{
    rig = rig_open_pocl();
    port = open_port(false);
    for (uint64_t i = 0; i < 20; i++)
        add_and_release(port, rig_run(&rig, rig.queue, 200 * US), i);
    for (uint64_t i = 0; i < 20; i++)
        expect_completion(port, i, CL_COMPLETE);
    cl_event gate = rig_user_event(&rig);
    REQUIRE_OK(hywait_port_add(port, gate, 20, NULL));
    open_gate(gate, -5);
    expect_completion(port, 20, -5);
    tear_down();
}

static int count_watchers(void)
{
    glob_t tasks;
    int count = 0;
    REQUIRE_OK(glob("/proc/self/task/*/comm", 0, NULL, &tasks));
    for (size_t i = 0; i < tasks.gl_pathc; i++) {
        char name[32];
        FILE *file = fopen(tasks.gl_pathv[i], "r");
        count += file && fgets(name, sizeof name, file) && strcmp(name, "hywait-watcher\n") == 0;
        if (file)
            fclose(file);
    }
    globfree(&tasks);
    return count;
}

Test(port, one_watcher_starts_and_only_when_an_entry_needs_it)
{
    set_up("", false);
    for (int threadless = 1; threadless >= 0; threadless--) {
        cr_assert_eq(count_watchers(), 0);
        hywait_port *other = open_port(threadless);
        add_and_release(other, rig_run(&rig, rig.queue, MS), 1);
        expect_completion(other, 1, CL_COMPLETE);
        hywait_port_destroy(other);
    }
    add_and_release(port, rig_run(&rig, rig.queue, MS), 2);
    expect_completion(port, 2, CL_COMPLETE);
    cr_assert_eq(count_watchers(), 1);
    tear_down();
}

static long sleeps_of_other_threads(void)
{
    struct rusage process, thread;
    getrusage(RUSAGE_SELF, &process);
    getrusage(RUSAGE_THREAD, &thread);
    return process.ru_nvcsw - thread.ru_nvcsw;
}

Test(port, nothing_wakes_while_nothing_is_pending)
{
    set_up("", false);
    add_and_release(port, rig_run(&rig, rig.queue, MS), 1);
    expect_completion(port, 1, CL_COMPLETE);
    bool quiet = false;
    for (int attempt = 0; attempt < 10 && !quiet; attempt++) {
        long before = sleeps_of_other_threads();
        rig_sleep(300 * MS);
        quiet = sleeps_of_other_threads() == before;
    }
    cr_assert(quiet);
    tear_down();
}

Test(port, a_forked_child_is_refused_the_parents_port_and_leaves_it_working)
{
    set_up("", false);
    cl_event gate = rig_user_event(&rig);
    REQUIRE_OK(hywait_port_add(port, gate, 1, NULL));
    pid_t child = fork();
    if (child == 0) {
        bool refused = hywait_port_add(port, gate, 2, NULL) == -EBADF;
        hywait_port_destroy(port);
        _exit(refused ? 0 : 1);
    }
    int status;
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert_eq(status, 0);
    open_gate(gate, CL_COMPLETE);
    expect_completion(port, 1, CL_COMPLETE);
    tear_down();
}

Test(port, bad_arguments_give_errors)
{
    set_up("", false);
    cl_event event = rig_run(&rig, rig.queue, US);
    struct hywait_completion completion;
    cr_assert_eq(hywait_port_create(NULL), -EINVAL);
    cr_assert_eq(hywait_port_add(NULL, event, 0, NULL), -EINVAL);
    cr_assert_eq(hywait_port_add(port, NULL, 0, NULL), -EINVAL);
    cr_assert_eq(hywait_port_add(port, (cl_event)rig.queue, 0, NULL), -EINVAL);
    cr_assert_eq(hywait_port_drain(NULL, &completion, 1), -EINVAL);
    cr_assert_eq(hywait_port_drain(port, NULL, 1), -EINVAL);
    cr_assert_eq(hywait_port_cancel(port, 0), -ENOENT);
    cr_assert_eq(hywait_port_cancel(port, UINT64_MAX), -ENOENT);
    cr_assert_eq(hywait_port_fd(NULL), -EINVAL);
    hywait_port_close(NULL);
    hywait_port_destroy(NULL);
    clReleaseEvent(event);
    tear_down();
}
