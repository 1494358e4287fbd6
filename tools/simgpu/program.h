/* Programs and kernels. Nothing is compiled: a build only reads the kernels' signatures. */
#ifndef HYWAIT_TOOLS_SIMGPU_PROGRAM_H
#define HYWAIT_TOOLS_SIMGPU_PROGRAM_H

#include "tools/simgpu/memory.h"

#include <string.h>

#define SIM_MAX_ARGUMENTS 64

enum sim_parameter {
    SIM_WORD, /* A scalar of four bytes. */
    SIM_FLOAT,
    SIM_VALUE,
    SIM_POINTER,
    SIM_LOCAL,
    SIM_UNKNOWN
};

struct sim_signature {
    STAILQ_ENTRY(sim_signature) link;
    cl_uint count;
    bool guessed;            /* Made by macros: it takes any arguments. */
    cl_uint largest_request; /* In bytes, if it is a mailbox's kernel; else 0. */
    enum sim_parameter parameters[SIM_MAX_ARGUMENTS];
    char name[];
};

struct _cl_program {
    struct sim_object object;
    cl_context context;
    char *source;
    char *options; /* NULL until it is built. */
    STAILQ_HEAD(, sim_signature) signatures;
};

struct sim_argument {
    bool set;
    bool has_word; /* It is an integer of four bytes. */
    cl_uint word;
    cl_mem memory;
    void *svm;
};

struct _cl_kernel {
    struct sim_object object;
    cl_program program;
    const struct sim_signature *signature;
    struct sim_argument arguments[SIM_MAX_ARGUMENTS];
};

static inline bool sim_starts_with(const char *name, const char *prefix)
{
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

/* mailbox.c: makes a command, whose arguments are set, play a resident kernel. */
void sim_cast_mailbox(struct sim_command *command, const struct sim_signature *signature);

/* signature.c */
void sim_read_signatures(cl_program program);
/* NULL if the program can have no kernel of that name. */
const struct sim_signature *sim_find_signature(cl_program program, const char *name);

#endif
