/* The work that the examples wait for: square some numbers on a device, and read them back. */
#ifndef JOB_H
#define JOB_H

#include <hywait/hywait.h>

#define JOB_SIZE 4096

struct job {
    cl_context context;
    cl_command_queue queue;
    hywait_queue *attached;
    cl_kernel kernel;
    cl_mem buffer;
    cl_uint first; /* The numbers count up from here. */
    cl_uint squares[JOB_SIZE];
};

/* Lists the devices of every platform, and returns how many. There is at least one. */
cl_uint list_devices(cl_device_id *devices, cl_uint capacity);

void job_open(struct job *job, cl_device_id device);
void job_close(struct job *job);

/* Enqueues the work, and adds its last event to the port. */
void job_start(struct job *job, cl_uint first, hywait_port *port, uint64_t user_data);

/* Checks the outcome and the results. */
void job_check(const struct job *job, cl_int status);

/* Each ends the program with a message if the result is negative, and otherwise returns it. */
int check_hywait(int result);
int check_system(int result, const char *call);

#endif
