/*
 * Playing a mailbox's resident kernel, by the protocol in hywait/mailbox.cl. It polls on a timer of
 * its own. A kernel named as in kernels.h does to each request what it would to a buffer; any other
 * sends the request back.
 */
#include "engine/opencl/mailbox/chunk.h"
#include "tools/simgpu/program.h"

#define SIMULATED_POLL_NS HYWAIT__US   /* A crossing of the bus. */
#define REAL_POLL_NS (20 * HYWAIT__US) /* The driver's thread sleeps in between. */

struct resident {
    cl_event event;
    hywait_wire *wire;
    uint32_t slot_count, launch;
    uint32_t tag; /* Of the last message taken. */
    int64_t idle_ns, idle_until_ns, aged_ns;

    /* What it does with a request. */
    uint32_t largest_request;
    cl_uint factor, addend;
    int64_t request_ns;
    cl_int failure;
    uint32_t words[HYWAIT__MAX_CHUNKS][HYWAIT__CHUNK_WORDS];
};

static void poll_wire(void *argument);

static void after(int64_t delay_ns, void (*action)(void *), struct resident *resident)
{
    sim_schedule(SIM_DEVICE, sim.now_ns + delay_ns, action, resident);
}

static hywait__wire_slot *slot_of(const struct resident *resident, uint32_t sequence)
{
    return (hywait__wire_slot *)(resident->wire + 1) + (sequence & (resident->slot_count - 1));
}

static void depart(struct resident *resident)
{
    resident->wire->departure = (uint64_t)resident->launch << 32 | resident->tag;
    sim_end_early(resident->event, sim.now_ns);
}

static void reply(void *argument)
{
    struct resident *resident = argument;
    uint32_t sequence = resident->tag >> HYWAIT__SEQUENCE_SHIFT;
    uint32_t size = resident->tag & HYWAIT__SIZE_MASK;
    bool is_ping = size == HYWAIT__PING, fits = is_ping || size <= resident->largest_request;
    if (resident->failure && !is_ping) {
        resident->event->command.outcome = resident->failure;
        sim_end_early(resident->event, sim.now_ns);
        return;
    }
    size = is_ping ? HYWAIT__CHUNK_BYTES : fits ? size : HYWAIT__FAULT;
    for (uint32_t i = 0; i < (fits ? HYWAIT__CHUNKS(size) : 1); i++) {
        uint32_t *words = resident->words[i];
        for (uint32_t j = 0; j < HYWAIT__CHUNK_WORDS; j++)
            words[j] = is_ping ? ~words[j] : words[j] * resident->factor + resident->addend;
        hywait__write_chunk(HYWAIT__CHUNK_IN(slot_of(resident, sequence), reply, i),
                            HYWAIT__TAG(sequence, size), words);
    }
    resident->idle_until_ns = sim.now_ns + resident->idle_ns;
    if (resident->tag & HYWAIT__LAST_REQUEST)
        depart(resident);
    else
        after(0, poll_wire, resident);
}

/* Gives the tag of a stop, or of the next message if all of it is there; or else 0. */
static uint32_t receive(struct resident *resident)
{
    uint32_t sequence = (resident->tag >> HYWAIT__SEQUENCE_SHIFT) + 1;
    hywait__wire_slot *slot = slot_of(resident, sequence);
    uint32_t tag = hywait__read_chunk(slot->blocks->request, resident->words[0]);
    if (!HYWAIT__HAS_SEQUENCE(tag, sequence))
        return tag == HYWAIT__STOP ? tag : 0;
    uint32_t size = tag & HYWAIT__SIZE_MASK;
    for (uint32_t i = 1; size <= resident->largest_request && i < HYWAIT__CHUNKS(size); i++)
        if (hywait__read_chunk(HYWAIT__CHUNK_IN(slot, request, i), resident->words[i]) != tag)
            return 0;
    return tag;
}

static void poll_wire(void *argument)
{
    struct resident *resident = argument;
    uint32_t tag = receive(resident);
    if (tag && tag != HYWAIT__STOP) {
        resident->tag = tag;
        bool is_ping = (tag & HYWAIT__SIZE_MASK) == HYWAIT__PING;
        after(is_ping ? resident->words[0][0] : resident->request_ns, reply, resident);
    } else if (tag || sim.now_ns >= hywait__min(resident->idle_until_ns, resident->aged_ns)) {
        depart(resident);
    } else {
        after(sim.simulated ? SIMULATED_POLL_NS : REAL_POLL_NS, poll_wire, resident);
    }
}

static void enter(cl_event event)
{
    struct sim_command *command = &event->command;
    struct resident *resident = command->scratch;
    size_t room = command->kernel.word_count * sizeof(cl_uint);
    hywait_wire *wire = (hywait_wire *)command->kernel.words;
    uint64_t slots = room >= sizeof *wire ? wire->slot_count : 0;
    if (!slots || slots > (room - sizeof *wire) / sizeof(hywait__wire_slot)) {
        command->outcome = CL_OUT_OF_RESOURCES;
        return;
    }
    uint64_t departure = wire->departure;
    resident->event = event;
    resident->wire = wire;
    resident->slot_count = (uint32_t)slots;
    resident->launch = (uint32_t)(departure >> 32) + 1;
    resident->tag = (uint32_t)departure & ~HYWAIT__LAST_REQUEST;
    resident->idle_ns = (int64_t)wire->idle_ticks;
    resident->idle_until_ns = event->start_ns + resident->idle_ns;
    resident->aged_ns = event->start_ns + (int64_t)wire->age_ticks;
    command->open_ended = true;
    sim_schedule(SIM_DEVICE, event->start_ns, poll_wire, resident);
    sim_need_driver_thread();
}

void sim_cast_mailbox(struct sim_command *command, const struct sim_signature *signature)
{
    const cl_uint *values = command->kernel.values;
    struct resident *resident = sim_allocate(sizeof *resident);
    resident->largest_request = signature->largest_request;
    resident->factor = 1;
    resident->request_ns = sim.costs.command_ns;
    if (sim_starts_with(signature->name, "transform")) {
        resident->factor = values[0];
        resident->addend = values[1];
        resident->request_ns = values[2];
    } else if (sim_starts_with(signature->name, "busy")) {
        resident->request_ns = values[0];
    } else if (sim_starts_with(signature->name, "failing")) {
        resident->request_ns = values[0];
        resident->failure = (cl_int)values[1] < 0 ? (cl_int)values[1] : 0;
    }
    command->scratch = resident;
    command->on_start = enter;
    sim_need_driver_thread();
}
