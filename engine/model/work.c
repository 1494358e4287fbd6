#include "engine/model/work.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#define MAX_NAMES 4096
#define NAME_SLOTS (2 * MAX_NAMES) /* Half stay empty, so every search ends soon. */
#define MAX_NAME_BYTES 255

static char *_Atomic names[NAME_SLOTS];
static atomic_uint name_count;

const char *hywait__intern(const char *name)
{
    size_t length = strnlen(name, MAX_NAME_BYTES);
    uint64_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = hywait__mix(hash, (unsigned char)name[i]);

    for (;; hash++) {
        char *_Atomic *slot = &names[hash % (uint64_t)NAME_SLOTS];
        char *held = atomic_load(slot);
        if (!held) {
            char *copy = atomic_load(&name_count) < MAX_NAMES ? strndup(name, length) : NULL;
            if (!copy)
                return "(other)";
            if (atomic_compare_exchange_strong(slot, &held, copy)) {
                atomic_fetch_add(&name_count, 1);
                return copy;
            }
            free(copy);
        }
        if (strncmp(held, name, length) == 0 && held[length] == '\0')
            return held;
    }
}

struct hywait__work hywait__kernel_work(const char *name, uint64_t arguments, unsigned dimensions,
                                        const size_t *global_size, const size_t *local_size)
{
    struct hywait__work work = {name, arguments, {1, 0}, true};
    for (unsigned i = 0; global_size && i < dimensions; i++) {
        uint64_t local = local_size ? local_size[i] : 0;
        work.variant = hywait__mix(work.variant, global_size[i] ^ (local << 48));
        work.measures[0] *= (float)global_size[i];
    }
    return work;
}

struct hywait__work hywait__sized_work(const char *name, uint64_t size)
{
    return (struct hywait__work){name, size, {size ? (float)size : 1, 0}, false};
}

struct hywait__work hywait__named_work(const char *name, uint64_t size)
{
    struct hywait__work work = hywait__sized_work(hywait__intern(name), size);
    work.is_kernel = true;
    return work;
}
