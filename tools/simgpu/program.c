/* Programs. A program's binary is its source. */
#include "tools/simgpu/program.h"

#include <stdlib.h>
#include <string.h>

static void clean_up_program(void *object)
{
    cl_program program = object;
    while (!STAILQ_EMPTY(&program->signatures)) {
        struct sim_signature *signature = STAILQ_FIRST(&program->signatures);
        STAILQ_REMOVE_HEAD(&program->signatures, link);
        free(signature);
    }
    free(program->source);
    free(program->options);
}

static size_t length_of(const char **parts, const size_t *lengths, cl_uint index)
{
    return lengths && lengths[index] ? strnlen(parts[index], lengths[index]) : strlen(parts[index]);
}

static cl_program create_from_source(cl_context context, cl_uint count, const char **parts,
                                     const size_t *lengths, cl_int *error)
{
    SIM_CALL;
    if (!sim_is(context, SIM_CONTEXT))
        return sim_result(NULL, CL_INVALID_CONTEXT, error);
    if (!count || !parts)
        return sim_result(NULL, CL_INVALID_VALUE, error);
    size_t size = 1;
    for (cl_uint i = 0; i < count; i++) {
        if (!parts[i])
            return sim_result(NULL, CL_INVALID_VALUE, error);
        size += length_of(parts, lengths, i);
    }
    cl_program program = sim_create(SIM_PROGRAM, sizeof *program, context, clean_up_program);
    char *end = program->source = sim_allocate(size);
    for (cl_uint i = 0; i < count; i++)
        end = mempcpy(end, parts[i], length_of(parts, lengths, i));
    program->context = context;
    STAILQ_INIT(&program->signatures);
    sim_read_signatures(program);
    return sim_result(program, CL_SUCCESS, error);
}

static cl_program create_from_binary(cl_context context, cl_uint count, const cl_device_id *devices,
                                     const size_t *lengths, const unsigned char **binaries,
                                     cl_int *statuses, cl_int *error)
{
    if (!count || !devices || !lengths || !lengths[0])
        return sim_result(NULL, CL_INVALID_VALUE, error);
    if (statuses)
        memset(statuses, 0, count * sizeof *statuses);
    return create_from_source(context, 1, (const char **)binaries, lengths, error);
}

static cl_int mark_built(cl_program program, cl_uint count, const cl_device_id *devices,
                         const char *options)
{
    SIM_CALL;
    if (!sim_is(program, SIM_PROGRAM))
        return CL_INVALID_PROGRAM;
    if (!count != !devices)
        return CL_INVALID_VALUE;
    for (cl_uint i = 0; i < count; i++)
        if (!sim_has_device(program->context, devices[i]))
            return CL_INVALID_DEVICE;
    if (program->object.holds) /* Its kernels hold it. */
        return CL_INVALID_OPERATION;
    free(program->options);
    program->options = sim_duplicate(options, strlen(options) + 1);
    return CL_SUCCESS;
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, void (*notify)(cl_program, void *), void *data)
{
    if (data && !notify)
        return CL_INVALID_VALUE;
    cl_int error = mark_built(program, count, devices, options ? options : "");
    if (!error && notify)
        notify(program, data);
    return error;
}

static cl_int binary_sizes(cl_program program, SIM_INFO_PARAMETERS)
{
    size_t sizes[SIMGPU_MAX_DEVICES];
    for (size_t i = 0; i < SIM_COUNT(sizes); i++)
        sizes[i] = strlen(program->source) + 1;
    return SIM_ANSWER_BYTES(sizes, program->context->device_count * sizeof *sizes);
}

static cl_int binaries(cl_program program, SIM_INFO_PARAMETERS)
{
    char **targets = info;
    size_t count = program->context->device_count;
    if (targets && info_size < count * sizeof *targets)
        return CL_INVALID_VALUE;
    for (size_t i = 0; targets && i < count; i++)
        if (targets[i])
            memcpy(targets[i], program->source, strlen(program->source) + 1);
    return sim_answer(0, NULL, info_size_ret, NULL, count * sizeof *targets);
}

static cl_int kernels_info(cl_program program, cl_program_info name, SIM_INFO_PARAMETERS)
{
    if (!program->options)
        return CL_INVALID_PROGRAM_EXECUTABLE;
    size_t size = 1, count = 0;
    for (const struct sim_signature *signature = STAILQ_FIRST(&program->signatures); signature;
         signature = STAILQ_NEXT(signature, link))
        size += strlen(signature->name) + 1;
    char *names = sim_allocate(size);
    char *end = names;
    for (const struct sim_signature *signature = STAILQ_FIRST(&program->signatures); signature;
         signature = STAILQ_NEXT(signature, link))
        end = stpcpy(stpcpy(end, count++ ? ";" : ""), signature->name);
    cl_int error =
        name == CL_PROGRAM_NUM_KERNELS ? SIM_ANSWER(size_t, count) : SIM_ANSWER_TEXT(names);
    free(names);
    return error;
}

static cl_int program_info(cl_program program, cl_program_info name, SIM_INFO_PARAMETERS)
{
    SIM_CALL;
    if (!sim_is(program, SIM_PROGRAM))
        return CL_INVALID_PROGRAM;
    cl_uint device_count = program->context->device_count;
    switch (name) {
    case CL_PROGRAM_REFERENCE_COUNT:
        return SIM_ANSWER(cl_uint, program->object.references);
    case CL_PROGRAM_CONTEXT:
        return SIM_ANSWER(cl_context, program->context);
    case CL_PROGRAM_NUM_DEVICES:
        return SIM_ANSWER(cl_uint, device_count);
    case CL_PROGRAM_DEVICES:
        return SIM_ANSWER_BYTES(program->context->devices, device_count * sizeof(cl_device_id));
    case CL_PROGRAM_SOURCE:
        return SIM_ANSWER_TEXT(program->source);
    case CL_PROGRAM_BINARY_SIZES:
        return binary_sizes(program, info_size, info, info_size_ret);
    case CL_PROGRAM_BINARIES:
        return binaries(program, info_size, info, info_size_ret);
    case CL_PROGRAM_NUM_KERNELS:
    case CL_PROGRAM_KERNEL_NAMES:
        return kernels_info(program, name, info_size, info, info_size_ret);
    default:
        return CL_INVALID_VALUE;
    }
}

static cl_int build_info(cl_program program, cl_device_id device, cl_program_build_info name,
                         SIM_INFO_PARAMETERS)
{
    SIM_CALL;
    if (!sim_is(program, SIM_PROGRAM))
        return CL_INVALID_PROGRAM;
    if (!sim_has_device(program->context, device))
        return CL_INVALID_DEVICE;
    bool built = program->options != NULL;
    switch (name) {
    case CL_PROGRAM_BUILD_STATUS:
        return SIM_ANSWER(cl_build_status, built ? CL_BUILD_SUCCESS : CL_BUILD_NONE);
    case CL_PROGRAM_BUILD_OPTIONS:
        return SIM_ANSWER_TEXT(built ? program->options : "");
    case CL_PROGRAM_BUILD_LOG:
        return SIM_ANSWER_TEXT("");
    case CL_PROGRAM_BINARY_TYPE:
        return SIM_ANSWER(cl_program_binary_type,
                          built ? CL_PROGRAM_BINARY_TYPE_EXECUTABLE : CL_PROGRAM_BINARY_TYPE_NONE);
    default:
        return CL_INVALID_VALUE;
    }
}

static cl_int retain_program(cl_program program)
{
    return sim_retain(program, SIM_PROGRAM, CL_INVALID_PROGRAM);
}

static cl_int release_program(cl_program program)
{
    return sim_release(program, SIM_PROGRAM, CL_INVALID_PROGRAM);
}

void sim_serve_programs(cl_icd_dispatch *table)
{
    table->clCreateProgramWithSource = create_from_source;
    table->clCreateProgramWithBinary = create_from_binary;
    table->clBuildProgram = build;
    table->clGetProgramInfo = program_info;
    table->clGetProgramBuildInfo = build_info;
    table->clRetainProgram = retain_program;
    table->clReleaseProgram = release_program;
}
