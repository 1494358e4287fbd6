#include "tools/layer/stalls.h"

#include "engine/os.h"

#define STALL_NS (200 * HYWAIT__US) /* Beyond 1 ns a byte, which any copy beats. */
#define FIRST_TRUST 32
#define MAX_PROOFS 6
#define EAGER_WRITES 4 /* Proof takes an event, which later calls get only once they were slow. */

/* A write's habit may depend on its size; the other's, on the kind of memory at its pointer. */
static uint64_t key_of(const struct transfer *transfer)
{
    uint64_t size_class = (uint64_t)__builtin_clzll(transfer_size(transfer) | 1);
    const void *memory =
        transfer->kind == COMMAND_MAP && transfer->memory ? transfer->memory : transfer->host;
    return hywait__mix(size_class * COMMAND_KINDS + transfer->kind,
                       transfer->blocking ? 0 : (uintptr_t)memory);
}

bool stall_is_expected(struct stalls *stalls, const struct transfer *transfer)
{
    uint64_t key = key_of(transfer);
    struct stall *stall = &stalls->slots[key % STALL_SLOTS];
    return stall->key == key && stall->trusted_calls > 0 && stall->trusted_calls-- > 0;
}

static bool is_complete(cl_event event)
{
    cl_int status = CL_QUEUED;
    hywait__cl.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                              NULL);
    return status == CL_COMPLETE;
}

/* A slow call whose command is complete at its return has waited, unless it was just preempted. */
static void learn_from_slow_call(struct stall *stall, uint64_t key, cl_event event, bool blocking)
{
    int proofs = stall->key == key ? stall->proofs : 0;
    proofs = event && is_complete(event) ? (int)hywait__min(proofs + 1, MAX_PROOFS) : 0;
    int spare_proofs = proofs - (blocking ? 1 : 2);
    stall->key = key;
    stall->proofs = proofs;
    stall->trusted_calls = spare_proofs < 0 ? 0 : FIRST_TRUST << spare_proofs;
}

cl_int stall_probe(struct stalls *stalls, struct transfer *transfer)
{
    uint64_t key = key_of(transfer);
    struct stall *stall = &stalls->slots[key % STALL_SLOTS];
    bool suspect = stall->key == key;
    bool eager =
        transfer->blocking && stalls->first_writes < EAGER_WRITES && ++stalls->first_writes;
    cl_event own = NULL, *event = transfer->event || !(suspect || eager) ? transfer->event : &own;

    int64_t started_ns = hywait__now();
    cl_int result = transfer->enqueue(transfer, transfer->blocking, event);
    if (result != CL_SUCCESS)
        return result;
    if (hywait__now() - started_ns >= STALL_NS + (int64_t)transfer_size(transfer))
        learn_from_slow_call(stall, key, event ? *event : NULL, transfer->blocking);
    else if (suspect)
        stall->key = 0;
    if (own)
        hywait__cl.clReleaseEvent(own);
    return result;
}
