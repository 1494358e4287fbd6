/*
 * Fault injection. A script runs once undisturbed, which finds each place where the product makes a
 * call that can fail. It then runs again for each place, each error of that call, and each timing:
 * the first time only, the second time only, or every such call from then on. Each run has a
 * process of its own, and must end in time, with no memory, descriptor or OpenCL object leaked.
 */
#ifndef HYWAIT_TESTS_FAULTS_FAULT_H
#define HYWAIT_TESTS_FAULTS_FAULT_H

#include "tests/support/rig.h"

struct script {
    const char *name;
    void (*run)(void);
};

/* Tries every fault on each script, and prints how that went. Returns how many runs went wrong. */
int fault_explore(const struct script *scripts, size_t count);

/* For scripts. Calls fail only between these two. */
void fault_arm(void);
void fault_lift(void);

/* Repeats a call that the fault has made fail, once it has been lifted. */
#define PERSIST(call)                        \
    for (int error_; (error_ = (call)) < 0;) \
    fault_excuse(__FILE__, __LINE__, #call, error_)
void fault_excuse(const char *file, int line, const char *call, int error);
bool fault_struck_in(const char *call);

/* For wrappers: the error with which this call is to fail, or 0. The list of errors ends in 0. */
int fault_decide(const char *call, const void *place, const int *errors);
#define FAULT(call, ...) \
    fault_decide(call, __builtin_return_address(0), (const int[]){__VA_ARGS__, 0})

/* Puts wrappers into hywait__cl. The drop-in makes some calls only for the program: not those. */
void fault_wrap_driver(bool beneath_drop_in);

#endif
