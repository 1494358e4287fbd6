/* One thread serves a socket, a timer and a device: at each tick a client asks for a square. */
#include "job.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define REQUESTS 5
#define TICK_NS 5000000

static void listen_to(int loop, int fd)
{
    struct epoll_event interest = {.events = EPOLLIN, .data.fd = fd};
    check_system(epoll_ctl(loop, EPOLL_CTL_ADD, fd, &interest), "epoll_ctl");
}

static cl_uint receive(int socket)
{
    cl_uint number;
    check_system((int)read(socket, &number, sizeof number), "read");
    return number;
}

static void transmit(int socket, cl_uint number)
{
    check_system((int)write(socket, &number, sizeof number), "write");
}

int main(void)
{
    static struct job job;
    cl_device_id device;
    list_devices(&device, 1);
    job_open(&job, device);

    hywait_port *port;
    check_hywait(hywait_port_create(&port));
    int sockets[2];
    check_system(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets), "socketpair");
    int server = sockets[0], client = sockets[1];
    int timer = check_system(timerfd_create(CLOCK_MONOTONIC, 0), "timerfd_create");
    struct itimerspec period = {{0, TICK_NS}, {0, TICK_NS}};
    check_system(timerfd_settime(timer, 0, &period, NULL), "timerfd_settime");

    int loop = check_system(epoll_create1(0), "epoll_create1");
    listen_to(loop, timer);
    listen_to(loop, server);
    listen_to(loop, client);
    listen_to(loop, hywait_port_fd(port));

    for (cl_uint asked = 0, answered = 0; answered < REQUESTS;) {
        struct epoll_event ready;
        struct hywait_completion done;
        if (epoll_wait(loop, &ready, 1, -1) < 1)
            continue;
        if (ready.data.fd == timer) {
            check_system((int)read(timer, &(uint64_t){0}, sizeof(uint64_t)), "read");
            if (asked == answered)
                transmit(client, ++asked);
        } else if (ready.data.fd == server) {
            job_start(&job, receive(server), port, (uint64_t)server);
        } else if (ready.data.fd == client) {
            printf("%u squared is %u\n", ++answered, receive(client));
        } else if (check_hywait(hywait_port_drain(port, &done, 1))) {
            job_check(&job, done.status);
            transmit((int)done.user_data, job.squares[0]);
        }
    }

    hywait_port_destroy(port);
    job_close(&job);
    return 0;
}
