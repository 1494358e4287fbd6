/* Kernels and their arguments. */
#include "tools/simgpu/program.h"

#include <string.h>

static cl_kernel make_kernel(cl_program program, const struct sim_signature *signature)
{
    cl_kernel kernel = sim_create(SIM_KERNEL, sizeof *kernel, program, NULL);
    kernel->program = program;
    kernel->signature = signature;
    return kernel;
}

static cl_int check_built(cl_program program)
{
    if (!sim_is(program, SIM_PROGRAM))
        return CL_INVALID_PROGRAM;
    return program->options ? CL_SUCCESS : CL_INVALID_PROGRAM_EXECUTABLE;
}

static cl_kernel create_kernel(cl_program program, const char *name, cl_int *error)
{
    SIM_CALL;
    cl_int fault = check_built(program);
    if (fault || !name)
        return sim_result(NULL, fault ? fault : CL_INVALID_VALUE, error);
    const struct sim_signature *signature = sim_find_signature(program, name);
    if (!signature)
        return sim_result(NULL, CL_INVALID_KERNEL_NAME, error);
    return sim_result(make_kernel(program, signature), CL_SUCCESS, error);
}

static cl_int create_all_kernels(cl_program program, cl_uint room, cl_kernel *kernels,
                                 cl_uint *count)
{
    SIM_CALL;
    cl_int error = check_built(program);
    if (error)
        return error;
    cl_uint found = 0;
    const struct sim_signature *signature = STAILQ_FIRST(&program->signatures);
    for (const struct sim_signature *each = signature; each; each = STAILQ_NEXT(each, link))
        found++;
    if (kernels && room < found)
        return CL_INVALID_VALUE;
    for (; kernels && signature; signature = STAILQ_NEXT(signature, link))
        *kernels++ = make_kernel(program, signature);
    if (count)
        *count = found;
    return CL_SUCCESS;
}

static cl_kernel clone_kernel(cl_kernel kernel, cl_int *error)
{
    SIM_CALL;
    if (!sim_is(kernel, SIM_KERNEL))
        return sim_result(NULL, CL_INVALID_KERNEL, error);
    cl_kernel clone = make_kernel(kernel->program, kernel->signature);
    memcpy(clone->arguments, kernel->arguments, sizeof clone->arguments);
    return sim_result(clone, CL_SUCCESS, error);
}

static cl_int read_argument(enum sim_parameter kind, size_t size, const void *value,
                            struct sim_argument *argument)
{
    if (kind == SIM_UNKNOWN)
        return CL_SUCCESS;
    if (size == 0 || ((kind == SIM_WORD || kind == SIM_FLOAT) && size != sizeof(cl_uint)) ||
        (kind == SIM_POINTER && size != sizeof(cl_mem)))
        return CL_INVALID_ARG_SIZE;
    if (kind == SIM_POINTER) {
        if (value)
            memcpy(&argument->memory, value, size);
        return !argument->memory || sim_is(argument->memory, SIM_MEMORY) ? CL_SUCCESS
                                                                         : CL_INVALID_MEM_OBJECT;
    }
    if (!value != (kind == SIM_LOCAL))
        return CL_INVALID_ARG_VALUE;
    argument->has_word = value && size == sizeof argument->word && kind != SIM_FLOAT;
    if (argument->has_word)
        memcpy(&argument->word, value, size);
    return CL_SUCCESS;
}

static cl_int check_index(cl_kernel kernel, cl_uint index)
{
    if (!sim_is(kernel, SIM_KERNEL))
        return CL_INVALID_KERNEL;
    return index < kernel->signature->count ? CL_SUCCESS : CL_INVALID_ARG_INDEX;
}

/* The specification leaves it to the program to keep threads apart here, so no lock is taken. */
static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value)
{
    struct sim_argument argument = {.set = true};
    cl_int error = check_index(kernel, index);
    if (!error)
        error = read_argument(kernel->signature->parameters[index], size, value, &argument);
    if (!error)
        kernel->arguments[index] = argument;
    return error;
}

static cl_int set_svm_argument(cl_kernel kernel, cl_uint index, const void *pointer)
{
    cl_int error = check_index(kernel, index);
    if (error)
        return error;
    if (kernel->signature->parameters[index] != SIM_POINTER && !kernel->signature->guessed)
        return CL_INVALID_ARG_VALUE;
    kernel->arguments[index] = (struct sim_argument){.set = true, .svm = (void *)pointer};
    return CL_SUCCESS;
}

static cl_int argument_info(cl_kernel kernel, cl_uint index, SIM_IGNORED cl_kernel_arg_info name,
                            SIM_IGNORED size_t size, SIM_IGNORED void *value,
                            SIM_IGNORED size_t *size_ret)
{
    cl_int error = check_index(kernel, index);
    return error ? error : CL_KERNEL_ARG_INFO_NOT_AVAILABLE;
}

static cl_int kernel_info(cl_kernel kernel, cl_kernel_info name, SIM_INFO_PARAMETERS)
{
    SIM_CALL;
    if (!sim_is(kernel, SIM_KERNEL))
        return CL_INVALID_KERNEL;
    switch (name) {
    case CL_KERNEL_FUNCTION_NAME:
        return SIM_ANSWER_TEXT(kernel->signature->name);
    case CL_KERNEL_NUM_ARGS:
        return SIM_ANSWER(cl_uint, kernel->signature->count);
    case CL_KERNEL_REFERENCE_COUNT:
        return SIM_ANSWER(cl_uint, kernel->object.references);
    case CL_KERNEL_CONTEXT:
        return SIM_ANSWER(cl_context, kernel->program->context);
    case CL_KERNEL_PROGRAM:
        return SIM_ANSWER(cl_program, kernel->program);
    case CL_KERNEL_ATTRIBUTES:
        return SIM_ANSWER_TEXT("");
    default:
        return CL_INVALID_VALUE;
    }
}

static cl_int work_group_info(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name,
                              SIM_INFO_PARAMETERS)
{
    static const size_t unset[3];
    if (!sim_is(kernel, SIM_KERNEL))
        return CL_INVALID_KERNEL;
    if (device && !sim_has_device(kernel->program->context, device))
        return CL_INVALID_DEVICE;
    switch (name) {
    case CL_KERNEL_WORK_GROUP_SIZE:
        return SIM_ANSWER(size_t, SIM_MAX_GROUP);
    case CL_KERNEL_COMPILE_WORK_GROUP_SIZE:
        return SIM_ANSWER_BYTES(unset, sizeof unset);
    case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE:
        return SIM_ANSWER(size_t, 32);
    case CL_KERNEL_LOCAL_MEM_SIZE:
    case CL_KERNEL_PRIVATE_MEM_SIZE:
        return SIM_ANSWER(cl_ulong, 0);
    default:
        return CL_INVALID_VALUE;
    }
}

static cl_int retain_kernel(cl_kernel kernel)
{
    return sim_retain(kernel, SIM_KERNEL, CL_INVALID_KERNEL);
}

static cl_int release_kernel(cl_kernel kernel)
{
    return sim_release(kernel, SIM_KERNEL, CL_INVALID_KERNEL);
}

void sim_serve_kernels(cl_icd_dispatch *table)
{
    table->clCreateKernel = create_kernel;
    table->clCreateKernelsInProgram = create_all_kernels;
    table->clCloneKernel = clone_kernel;
    table->clSetKernelArg = set_argument;
    table->clSetKernelArgSVMPointer = set_svm_argument;
    table->clGetKernelArgInfo = argument_info;
    table->clGetKernelInfo = kernel_info;
    table->clGetKernelWorkGroupInfo = work_group_info;
    table->clRetainKernel = retain_kernel;
    table->clReleaseKernel = release_kernel;
}
