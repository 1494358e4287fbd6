#include "engine/os/map.h"

#include "tests/support/check.h"

#include <pthread.h>

#define KEYS 4096
#define LASTING 64 /* The first keys, which the writer leaves in place. */

TestSuite(map, .timeout = 120);

static struct hywait__map map;
static char keys[KEYS], values[KEYS];
static atomic_bool done;

Test(map, it_agrees_with_an_array)
{
    static void *expected[KEYS];
    uint64_t seed = 1;
    cr_assert(!hywait__map_get(&map, keys) && !hywait__map_remove(&map, keys));
    /* Few keys make probes wrap around the end, and many make the map grow. */
    for (int64_t used = 8; used <= KEYS; used *= 2) {
        for (int i = 0; i < 20000; i++) {
            int64_t key = rig_random_between(&seed, 0, used - 1);
            REQUIRE(hywait__map_get(&map, &keys[key]) == expected[key]);
            void *value = rig_random_between(&seed, 0, 2) ? &values[i % KEYS] : NULL;
            REQUIRE(value ? hywait__map_put(&map, &keys[key], value)
                          : hywait__map_remove(&map, &keys[key]) == expected[key]);
            expected[key] = value;
        }
        size_t present = 0;
        for (size_t key = 0; key < KEYS; key++)
            present += expected[key] != NULL;
        CHECK_EQUAL(map.count, present);
    }
    cr_assert_null(hywait__map_get(&map, NULL));
    hywait__map_clear(&map);
    cr_assert(map.count == 0 && !hywait__map_get(&map, keys));
}

static void *read_all(void *unused)
{
    for (size_t key = 0; !done; key = (key + 1) % (2 * (size_t)LASTING)) {
        void *value = hywait__map_get(&map, &keys[key]);
        REQUIRE(value == &values[key] || (!value && key >= LASTING));
    }
    return unused;
}

Test(map, a_reader_gets_the_right_value_while_the_map_grows_and_shifts)
{
    uint64_t seed = 1;
    pthread_t reader;
    for (size_t key = 0; key < LASTING; key++)
        REQUIRE(hywait__map_put(&map, &keys[key], &values[key]));
    REQUIRE_OK(pthread_create(&reader, NULL, read_all, NULL));
    for (int64_t i = 0; i < 200000; i++) {
        int64_t key = rig_random_between(&seed, LASTING, 2 * (int64_t)LASTING + i / 100);
        if (!hywait__map_remove(&map, &keys[key]))
            REQUIRE(hywait__map_put(&map, &keys[key], &values[key]));
    }
    done = true;
    REQUIRE_OK(pthread_join(reader, NULL));
    hywait__map_clear(&map);
}
