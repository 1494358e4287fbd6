/* Linear probing behind a sequence lock. */
#include "engine/os/map.h"

#include <stdlib.h>

#define FIRST_CAPACITY 16

struct hywait__map_slots {
    /* Readers may still be in the smaller arrays. Together those are no larger than this one. */
    struct hywait__map_slots *outgrown;
    size_t mask;
    struct slot {
        const void *_Atomic key;
        void *_Atomic value;
    } at[];
};

static size_t home_of(const struct hywait__map_slots *slots, const void *key)
{
    return (hywait__mix(0, (uintptr_t)key) >> 8) & slots->mask;
}

/* The key's slot, or the empty one where it would go. Half are empty, so the search ends soon. */
static inline struct slot *find(struct hywait__map_slots *slots, const void *key)
{
    size_t index = home_of(slots, key);
    for (const void *held; (held = slots->at[index].key) && held != key;)
        index = (index + 1) & slots->mask;
    return &slots->at[index];
}

static inline void *look_up(struct hywait__map *map, const void *key)
{
    struct hywait__map_slots *slots = map->slots;
    return slots ? find(slots, key)->value : NULL;
}

HYWAIT__HOT void *hywait__map_get(struct hywait__map *map, const void *key)
{
    unsigned version = map->version;
    void *value = look_up(map, key);
    if (version % 2 == 0 && map->version == version)
        return value;
    hywait__lock(&map->lock);
    value = look_up(map, key);
    hywait__unlock(&map->lock);
    return value;
}

static void fill(struct slot *slot, const void *key, void *value)
{
    atomic_store_explicit(&slot->value, value, memory_order_release);
    atomic_store_explicit(&slot->key, key, memory_order_release);
}

static bool grow(struct hywait__map *map)
{
    struct hywait__map_slots *old = map->slots;
    size_t capacity = old ? 2 * (old->mask + 1) : FIRST_CAPACITY;
    struct hywait__map_slots *slots = calloc(1, sizeof *slots + capacity * sizeof *slots->at);
    if (!slots)
        return false;
    slots->outgrown = old;
    slots->mask = capacity - 1;
    for (size_t i = 0; old && i <= old->mask; i++)
        if (old->at[i].key)
            fill(find(slots, old->at[i].key), old->at[i].key, old->at[i].value);
    map->slots = slots;
    return true;
}

static void begin_change(struct hywait__map *map)
{
    hywait__lock(&map->lock);
    map->version |= 1;
}

static void end_change(struct hywait__map *map)
{
    map->version++;
    hywait__unlock(&map->lock);
}

bool hywait__map_put(struct hywait__map *map, const void *key, void *value)
{
    begin_change(map);
    bool is_new = !look_up(map, key);
    bool has_room = !is_new || (map->slots && map->count <= map->slots->mask / 2) || grow(map);
    if (has_room) {
        map->count += is_new;
        fill(find(map->slots, key), key, value);
    }
    end_change(map);
    return has_room;
}

/* Moves up the keys that had been pushed past the slot, so that no search stops short of them. */
static void vacate(struct hywait__map_slots *slots, size_t hole)
{
    size_t mask = slots->mask;
    for (size_t next = (hole + 1) & mask; slots->at[next].key; next = (next + 1) & mask) {
        if (((next - home_of(slots, slots->at[next].key)) & mask) >= ((next - hole) & mask)) {
            fill(&slots->at[hole], slots->at[next].key, slots->at[next].value);
            hole = next;
        }
    }
    fill(&slots->at[hole], NULL, NULL);
}

void *hywait__map_remove(struct hywait__map *map, const void *key)
{
    begin_change(map);
    void *value = look_up(map, key);
    if (value) {
        vacate(map->slots, (size_t)(find(map->slots, key) - map->slots->at));
        map->count--;
    }
    end_change(map);
    return value;
}

void hywait__map_clear(struct hywait__map *map)
{
    for (struct hywait__map_slots *slots = map->slots, *older; slots; slots = older) {
        older = slots->outgrown;
        free(slots);
    }
    *map = (struct hywait__map){.count = 0};
}
