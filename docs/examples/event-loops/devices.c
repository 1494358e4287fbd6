/* One thread, with no other behind it, gives the next job to whichever device is free. */
#include "job.h"

#include <poll.h>
#include <stdio.h>

#define MAX_DEVICES 8
#define JOBS 64

int main(void)
{
    static struct job jobs[MAX_DEVICES];
    unsigned finished[MAX_DEVICES] = {0};
    cl_device_id devices[MAX_DEVICES];
    cl_uint count = list_devices(devices, MAX_DEVICES);

    hywait_port *port;
    check_hywait(hywait_port_create_threadless(&port));
    cl_uint started = 0;
    for (cl_uint i = 0; i < count; i++) {
        job_open(&jobs[i], devices[i]);
        job_start(&jobs[i], started++, port, i);
    }

    for (int remaining = JOBS; remaining > 0;) {
        poll(&(struct pollfd){.fd = hywait_port_fd(port), .events = POLLIN}, 1, -1);
        struct hywait_completion done[MAX_DEVICES];
        int ready = check_hywait(hywait_port_drain(port, done, MAX_DEVICES));
        for (int i = 0; i < ready; i++, remaining--) {
            uint64_t device = done[i].user_data;
            job_check(&jobs[device], done[i].status);
            finished[device]++;
            if (started < JOBS)
                job_start(&jobs[device], started++, port, device);
        }
    }

    hywait_port_destroy(port);
    for (cl_uint i = 0; i < count; i++) {
        printf("device %u ran %u jobs\n", i, finished[i]);
        job_close(&jobs[i]);
    }
    return 0;
}
