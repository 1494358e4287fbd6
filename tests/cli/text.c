/* Users' text, numbers and tables. */
#include <criterion/criterion.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

#include "tools/common/format.h"
#include "tools/common/table.h"
#include "tools/common/text.h"

TestSuite(text, .timeout = 120);

static const char *written(void (*write)(FILE *, const char *), const char *text)
{
    static char buffer[512];
    FILE *out = fmemopen(buffer, sizeof buffer, "w");
    cr_assert_not_null(out);
    buffer[0] = '\0';
    write(out, text);
    fclose(out);
    return buffer;
}

Test(text, a_terminal_gets_no_control_characters)
{
    cr_assert_str_eq(written(text_write_terminal, "a\033[2Jb\n\xc2\x9b\xff é"), "a?[2Jb??? é");
}

Test(text, xml_gets_no_markup)
{
    cr_assert_str_eq(written(text_write_xml, "<a b=\"&\">\001"), "&#60;a b=&#34;&#38;&#34;&#62;?");
}

Test(text, overlong_forms_and_surrogates_are_not_utf8)
{
    char text[] = "\xc0\xaf \xed\xa0\x80 \xf4\x90\x80\x80 \xf0\x9f\x98\x80\t";
    cr_assert_str_eq(text_make_utf8(text), "?? ??? ???? \xf0\x9f\x98\x80\t");
}

Test(text, any_bytes_make_a_json_string_that_reads_back_as_the_mended_text)
{
    unsigned seed = 1;
    for (int trial = 0; trial < 5000; trial++) {
        char text[12] = "";
        for (size_t i = 0; i + 1 < sizeof text; i++)
            text[i] = (char)(1 + rand_r(&seed) % 255);
        json_t *parsed = json_loads(written(text_write_json, text), JSON_DECODE_ANY, NULL);
        cr_assert_not_null(parsed);
        cr_assert_str_eq(json_string_value(parsed), text_make_utf8(text));
        json_decref(parsed);
    }
}

Test(text, durations_take_the_unit_that_fits)
{
    const struct {
        double ns;
        const char *text;
    } cases[] = {
        {150, "150 ns"}, {999.7, "1.00 us"}, {-12345, "-12.3 us"}, {2.5e11, "250 s"}, {NAN, "-"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct formatted formatted = format_duration(cases[i].ns);
        cr_assert_str_eq(formatted.text, cases[i].text);
    }
}

static void print_table_with(FILE *out, const char *name)
{
    struct table table = {0};
    table_column(&table, "kernel", TABLE_LEFT);
    table_column(&table, "n", TABLE_RIGHT);
    table_text(&table, name);
    table_cell(&table, "%d", 120);
    cr_assert_eq(table_print(&table, out), 0);
}

Test(text, a_table_aligns_by_characters)
{
    cr_assert_str_eq(written(print_table_with, "é\n"), "kernel    n\n------  ---\né?      120\n");
}
