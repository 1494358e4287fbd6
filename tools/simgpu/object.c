/* What all objects share: lifetimes, and answers to queries. */
#include "tools/simgpu/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct sim_destructor {
    struct sim_destructor *next;
    sim_destructor_fn call;
    void *data;
};

void sim_abort(const char *why)
{
    fprintf(stderr, "%s: %s\n", SIMGPU_PLATFORM_NAME, why);
    abort();
}

void *sim_allocate(size_t size)
{
    void *memory = calloc(1, size);
    if (!memory)
        sim_abort("out of memory");
    return memory;
}

void *sim_duplicate(const void *data, size_t size)
{
    return memcpy(sim_allocate(size), data, size);
}

void *sim_create(enum sim_kind kind, size_t size, void *parent, void (*clean_up)(void *))
{
    struct sim_object *object = sim_allocate(size);
    *object = (struct sim_object){.dispatch = simgpu_dispatch(),
                                  .kind = kind,
                                  .references = 1,
                                  .parent = parent,
                                  .clean_up = clean_up};
    sim_hold(parent);
    sim.counters.live_objects++;
    return object;
}

/* The handle's address stays taken until its destructors have seen it. */
static void run_destructors_and_free(void *argument)
{
    struct sim_object *object = argument;
    while (object->destructors) {
        struct sim_destructor *destructor = object->destructors;
        object->destructors = destructor->next;
        destructor->call(object, destructor->data);
        free(destructor);
    }
    free(object);
}

static void destroy(struct sim_object *object)
{
    static struct sim_object *tombstones;
    if (object->clean_up)
        object->clean_up(object);
    sim.counters.live_objects--;
    if (object->kind == SIM_DESTROYED_QUEUE) {
        object->parent = tombstones;
        tombstones = object;
        return;
    }
    object->kind = SIM_DEAD;
    if (object->destructors)
        sim_schedule(SIM_ON_RETURN, 0, run_destructors_and_free, object);
    else
        free(object);
}

void sim_hold(void *object_or_null)
{
    if (object_or_null)
        ((struct sim_object *)object_or_null)->holds++;
}

void sim_drop(void *object_or_null)
{
    struct sim_object *object = object_or_null;
    while (object && --object->holds == 0 && object->references == 0) {
        struct sim_object *parent = object->parent;
        destroy(object);
        object = parent;
    }
}

void sim_unreference(void *object)
{
    sim_hold(object);
    ((struct sim_object *)object)->references--;
    sim_drop(object);
}

cl_int sim_retain(void *handle, enum sim_kind kind, cl_int invalid)
{
    SIM_CALL;
    if (!sim_is(handle, kind))
        return invalid;
    ((struct sim_object *)handle)->references++;
    return CL_SUCCESS;
}

cl_int sim_release(void *handle, enum sim_kind kind, cl_int invalid)
{
    SIM_CALL;
    struct sim_object *object = handle;
    if (!sim_is(object, kind) || object->references == 0)
        return invalid;
    sim_unreference(object);
    return CL_SUCCESS;
}

cl_int sim_add_destructor(void *object, sim_destructor_fn call, void *data)
{
    if (!call)
        return CL_INVALID_VALUE;
    struct sim_destructor **first = &((struct sim_object *)object)->destructors;
    *first = sim_duplicate(&(struct sim_destructor){*first, call, data}, sizeof **first);
    return CL_SUCCESS;
}

cl_int sim_answer(SIM_INFO_PARAMETERS, const void *data, size_t size)
{
    if (info && info_size < size)
        return CL_INVALID_VALUE;
    if (info && size)
        memcpy(info, data, size);
    if (info_size_ret)
        *info_size_ret = size;
    return CL_SUCCESS;
}
