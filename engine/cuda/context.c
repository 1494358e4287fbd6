#include "engine/cuda/context.h"

#include "engine/cuda/source.h"

/* A visitor that stays so long has jumped out of its call, or is the calling thread itself. */
#define LONGEST_VISIT_NS (100 * HYWAIT__MS)
#define RECHECK_NS (20 * HYWAIT__US)

void hywait__cu_context_init(struct hywait__cu_context *context, CUcontext handle)
{
    context->driver.source = &hywait__cuda;
    context->driver.recognised = true;
    context->driver.wait = HYWAIT_DRIVER_SPINS;
    context->driver.prompt_callbacks = HYWAIT__NO;
    context->handle = handle;
}

void hywait__cu_context_read_flags(struct hywait__cu_context *context)
{
    unsigned flags = 0;
    hywait__cu.cuCtxGetFlags(&flags);
    bool sleeps = (flags & CU_CTX_SCHED_MASK) == CU_CTX_SCHED_BLOCKING_SYNC;
    atomic_store_explicit(&context->driver.wait,
                          sleeps ? HYWAIT_DRIVER_SLEEPS : HYWAIT_DRIVER_SPINS,
                          memory_order_relaxed);
}

enum hywait__cu_life hywait__cu_visit(struct hywait__cu_context *context)
{
    /* Counted before the life is read; doubting does the reverse, so one sees the other. */
    context->visitors++;
    bool in_doubt = context->doubts;
    enum hywait__cu_life life = context->destroyed ? HYWAIT__CU_DESTROYED
                                : in_doubt         ? HYWAIT__CU_IN_DOUBT
                                                   : HYWAIT__CU_ALIVE;
    if (life != HYWAIT__CU_ALIVE)
        context->visitors--;
    return life;
}

void hywait__cu_leave(struct hywait__cu_context *context)
{
    context->visitors--;
}

void hywait__cu_context_doubt(struct hywait__cu_context *context)
{
    context->doubts++;
    int64_t until_ns = hywait__now() + LONGEST_VISIT_NS;
    for (unsigned count; (count = context->visitors) && hywait__now() < until_ns;)
        hywait__futex_sleep(&context->visitors, count, hywait__now() + RECHECK_NS);
}

void hywait__cu_context_settle(struct hywait__cu_context *context, bool destroyed)
{
    if (destroyed)
        context->destroyed = true;
    context->doubts--;
}

void hywait__cu_context_outwait_visits(struct hywait__cu_context *context)
{
    hywait__cu_context_doubt(context);
    hywait__cu_context_settle(context, false);
}
