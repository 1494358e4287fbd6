/*
 * A hash map from handles to pointers, for any thread. A lookup takes no lock unless it meets a
 * change, so it suits a launch's path. It keeps no value alive: that is the caller's to arrange.
 */
#ifndef HYWAIT_ENGINE_OS_MAP_H
#define HYWAIT_ENGINE_OS_MAP_H

#include "engine/os/lock.h"

/* All zero is empty. */
struct hywait__map {
    struct hywait__map_slots *_Atomic slots;
    atomic_uint version; /* Odd during a change. */
    struct hywait__lock lock;
    size_t count;
};

void *hywait__map_get(struct hywait__map *map, const void *key); /* NULL if it is not there. */

/* Adds or replaces. Neither may be NULL. False without memory. */
bool hywait__map_put(struct hywait__map *map, const void *key, void *value);

void *hywait__map_remove(struct hywait__map *map, const void *key); /* Gives what was there. */

/* Frees the map's own memory, once no other thread can use it. */
void hywait__map_clear(struct hywait__map *map);

#endif
