/* A table for the terminal, with columns as wide as their contents. */
#ifndef HYWAIT_TOOLS_COMMON_TABLE_H
#define HYWAIT_TOOLS_COMMON_TABLE_H

#include <stdbool.h>
#include <stdio.h>

#define TABLE_MAX_COLUMNS 24

/* Start from {0}, add the columns, then the cells row by row. Cells may hold any bytes. */
struct table {
    size_t columns;
    size_t widths[TABLE_MAX_COLUMNS];
    bool left_aligned[TABLE_MAX_COLUMNS];
    char **cells;
    size_t count, capacity;
    bool incomplete;
};

enum table_alignment {
    TABLE_LEFT,
    TABLE_RIGHT
};

void table_column(struct table *table, const char *heading, enum table_alignment alignment);
void table_cell(struct table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
void table_text(struct table *table, const char *text); /* A cell that needs no format. */

/* Prints and empties the table. Returns 0, or -ENOMEM if it outgrew the memory or the columns. */
int table_print(struct table *table, FILE *out);

#endif
