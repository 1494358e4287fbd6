#include "tools/common/table.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#include "tools/common/text.h"

#define GAP 2

static bool make_room(struct table *table)
{
    if (table->count < table->capacity)
        return true;
    size_t capacity = 2 * table->capacity + TABLE_MAX_COLUMNS;
    char **cells = reallocarray(table->cells, capacity, sizeof *cells);
    if (!cells)
        return false;
    table->cells = cells;
    table->capacity = capacity;
    return true;
}

void table_cell(struct table *table, const char *format, ...)
{
    char *cell = NULL;
    va_list arguments;
    va_start(arguments, format);
    if (!table->columns || !make_room(table) || vasprintf(&cell, format, arguments) < 0) {
        table->incomplete = true;
    } else {
        size_t *width = &table->widths[table->count % table->columns];
        size_t length = text_length(text_make_printable(cell));
        *width = length > *width ? length : *width;
        table->cells[table->count++] = cell;
    }
    va_end(arguments);
}

void table_text(struct table *table, const char *text)
{
    table_cell(table, "%s", text);
}

void table_column(struct table *table, const char *heading, enum table_alignment alignment)
{
    if (table->columns == TABLE_MAX_COLUMNS) {
        table->incomplete = true;
        return;
    }
    table->left_aligned[table->columns++] = alignment == TABLE_LEFT;
    table_text(table, heading);
}

/* Spaces are owed until text follows them, so that no line ends in any. */
static void print_row(const struct table *table, size_t first, FILE *out)
{
    size_t owed = 0;
    for (size_t column = 0; column < table->columns && first + column < table->count; column++) {
        const char *cell = table->cells[first + column];
        size_t padding = table->widths[column] - text_length(cell);
        size_t before = table->left_aligned[column] ? 0 : padding;
        owed += before;
        if (*cell) {
            fprintf(out, "%*s%s", (int)owed, "", cell);
            owed = 0;
        }
        owed += padding - before + GAP;
    }
    fputc('\n', out);
}

static void print_rule(const struct table *table, FILE *out)
{
    for (size_t column = 0; column < table->columns; column++) {
        fprintf(out, "%*s", column && table->widths[column] ? GAP : 0, "");
        for (size_t i = 0; i < table->widths[column]; i++)
            fputc('-', out);
    }
    fputc('\n', out);
}

int table_print(struct table *table, FILE *out)
{
    int result = table->incomplete ? -ENOMEM : 0;
    for (size_t first = 0; !result && first < table->count; first += table->columns) {
        print_row(table, first, out);
        if (first == 0)
            print_rule(table, out);
    }
    for (size_t i = 0; i < table->count; i++)
        free(table->cells[i]);
    free(table->cells);
    *table = (struct table){0};
    return result;
}
