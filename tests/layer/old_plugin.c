/* A policy as release 0.1 compiled it, with a table that ends at `learn`. */
#include <stddef.h>
#include <stdlib.h>

/* Its step had another size, so it must never be called. */
__attribute__((visibility("default"))) const struct {
    size_t size;
    const char *name;
    double price;
    void (*decide)(void), (*configure)(void), (*learn)(void);
} hywait_plugin = {.size = sizeof hywait_plugin, .name = "old", .decide = abort};
