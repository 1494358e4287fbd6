#include "tools/dropin/opencl/stalls.h"

#define FIRST_TRUST 32
#define MAX_PROOFS 6
#define EAGER_WRITES 4 /* Proof takes an event, which later calls get only once they were slow. */

/* A write's stall may depend on its size; the other's, on the kind of memory at its pointer. */
uint64_t stall_key(const struct transfer *transfer)
{
    uint64_t size_class = stall_size_class(transfer_size(transfer));
    const void *memory =
        transfer->kind == COMMAND_MAP && transfer->memory ? transfer->memory : transfer->host;
    return hywait__mix(size_class * COMMAND_KINDS + transfer->kind,
                       transfer->blocking ? 0 : (uintptr_t)memory);
}

bool stall_is_expected(struct stalls *stalls, uint64_t key)
{
    struct stall *stall = &stalls->slots[key % STALL_SLOTS];
    return stall->key == key && stall->trusted_calls > 0 && stall->trusted_calls-- > 0;
}

bool stall_is_suspected(const struct stalls *stalls, uint64_t key)
{
    return stalls->slots[key % STALL_SLOTS].key == key;
}

/* One proof may be a thread that was just preempted, so trust starts small. */
void stall_learn(struct stalls *stalls, uint64_t key, bool proven, int proofs_needed)
{
    struct stall *stall = &stalls->slots[key % STALL_SLOTS];
    int proofs = stall->key == key ? stall->proofs : 0;
    proofs = proven ? (int)hywait__min(proofs + 1, MAX_PROOFS) : 0;
    stall->key = key;
    stall->proofs = proofs;
    stall->trusted_calls = proofs < proofs_needed ? 0 : FIRST_TRUST << (proofs - proofs_needed);
}

void stall_forget(struct stalls *stalls, uint64_t key)
{
    if (stall_is_suspected(stalls, key))
        stalls->slots[key % STALL_SLOTS].key = 0;
}

static bool is_complete(cl_event event)
{
    cl_int status = CL_QUEUED;
    hywait__cl.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                              NULL);
    return status == CL_COMPLETE;
}

cl_int stall_probe(struct stalls *stalls, struct transfer *transfer)
{
    uint64_t key = stall_key(transfer);
    bool suspect = stall_is_suspected(stalls, key);
    bool eager =
        transfer->blocking && stalls->first_writes < EAGER_WRITES && ++stalls->first_writes;
    cl_event own = NULL, *event = transfer->event || !(suspect || eager) ? transfer->event : &own;

    int64_t started_ns = hywait__now();
    cl_int result = transfer->enqueue(transfer, transfer->blocking, event);
    if (result != CL_SUCCESS)
        return result;
    /* Any copy beats 1 ns a byte. */
    if (hywait__now() - started_ns >= STALL_NS + (int64_t)transfer_size(transfer))
        stall_learn(stalls, key, event && is_complete(*event), transfer->blocking ? 1 : 2);
    else
        stall_forget(stalls, key);
    if (own)
        hywait__cl.clReleaseEvent(own);
    return result;
}
