/* The grammar of a policy and its settings. */
#include "engine/core/spec.h"
#include "tests/library/fixture.h"
#include "tools/common/random.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

SUITE(grammar);

static struct hywait__spec parsed(const char *text)
{
    struct hywait__spec spec;
    cr_assert_eq(hywait__spec_parse(text, &spec), 0, "\"%s\": %s", text, hywait_last_error());
    return spec;
}

Test(grammar, values_take_their_units)
{
    struct hywait__spec spec =
        parsed("power,max-late=50us,max-sleep=1.5ms,max-cpu=3%,max-slowdown=0.5%,price=2");
    cr_assert_str_eq(spec.policy->name, "power");
    CHECK_EQUAL(spec.max_late_ns, 50 * US);
    CHECK_EQUAL(spec.max_sleep_ns, 1500 * US);
    CHECK_BETWEEN(spec.max_cpu, 0.02999, 0.03001);
    CHECK_BETWEEN(spec.max_slowdown, 0.00499, 0.00501);
    CHECK_EQUAL(spec.price, 2);
    cr_assert_str_eq(parsed("max-late=1s").policy->name, "balanced");
    CHECK_EQUAL(parsed("balanced").price, 10);
}

Test(grammar, an_error_quotes_the_bad_word_and_what_is_allowed)
{
    static const struct {
        const char *text, *bad, *allowed;
    } cases[] = {
        {"balnced", "'balnced'", "power"},
        {"", "''", "balanced"},
        {"r\xe9\x1b\xe2\x80\xaet\xe2\x80\xac\xc3\xa9", "'r?????t???\xc3\xa9'", "balanced"},
        {"spin,latency", "'latency'", "max-late"},
        {"spin,max-lat=1us", "'max-lat'", "max-late"},
        {"spin,max-late", "''", "us"},
        {"spin,max-late=50", "'50'", "us"},
        {"spin,max-late=-1ms", "'-1ms'", "us"},
        {"spin,max-late=1e99s", "'1e99s'", "us"},
        {"spin,max-cpu=101%", "'101%'", "100%"},
        {"spin,max-cpu=3ms", "'3ms'", "%"},
        {"spin,price=nan", "'nan'", "number"},
        {"spin,io-uring=maybe", "'maybe'", "off"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CHECK_EQUAL(hywait_check_policy(cases[i].text), -EINVAL);
        const char *message = hywait_last_error();
        const char *quoted = strstr(message, cases[i].bad);
        cr_assert(quoted && strstr(quoted + strlen(cases[i].bad), cases[i].allowed), "\"%s\": %s",
                  cases[i].text, message);
    }
}

Test(grammar, the_length_is_limited)
{
    char text[HYWAIT__MAX_SPEC_BYTES + 2];
    snprintf(text, sizeof text, "%*s", HYWAIT__MAX_SPEC_BYTES, "spin");
    CHECK_EQUAL(hywait_check_policy(text), 0);
    snprintf(text, sizeof text, "%*s", HYWAIT__MAX_SPEC_BYTES + 1, "spin");
    CHECK_EQUAL(hywait_check_policy(text), -E2BIG);
}

static void write_valid(char *text, size_t size, uint64_t *seed)
{
    static const struct {
        const char *key, *unit;
    } settings[] = {{"max-late", "us"}, {"max-sleep", "ms"},   {"watchdog", "s"},
                    {"max-cpu", "%"},   {"max-slowdown", "%"}, {"price", ""}};
    int used = snprintf(text, size, "%s", policies[random_next(seed) % POLICIES]);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (random_next(seed) % 2)
            used += snprintf(text + used, size - (size_t)used, ",%s=%d%s", settings[i].key,
                             (int)rig_random_between(seed, 1, 100), settings[i].unit);
}

static char *add_blanks(char *end, uint64_t *seed)
{
    while (random_next(seed) % 2 == 0 && random_next(seed) % 4)
        *end++ = " \t\r\n"[random_next(seed) % 4];
    return end;
}

static void retype(char *end, const char *clean, uint64_t *seed)
{
    for (end = add_blanks(end, seed); *clean; clean++) {
        bool separates = strchr(",=", *clean);
        end = separates ? add_blanks(end, seed) : end;
        *end++ = (char)(random_next(seed) % 2 ? toupper(*clean) : *clean);
        end = separates ? add_blanks(end, seed) : end;
    }
    *add_blanks(end, seed) = '\0';
}

Test(grammar, case_and_blanks_change_nothing)
{
    for (uint64_t trial = 0, seed = 1; trial < 2000; trial++) {
        char clean[128], typed[512];
        write_valid(clean, sizeof clean, &seed);
        retype(typed, clean, &seed);
        struct hywait__spec a = parsed(clean), b = parsed(typed);
        cr_assert(a.policy == b.policy && a.price == b.price && a.max_late_ns == b.max_late_ns &&
                      a.max_sleep_ns == b.max_sleep_ns && a.watchdog_ns == b.watchdog_ns &&
                      a.max_cpu == b.max_cpu && a.max_slowdown == b.max_slowdown,
                  "\"%s\" differs from \"%s\"", typed, clean);
    }
}

Test(grammar, damaged_text_is_sound_or_refused_in_printable_words)
{
    int refused = 0;
    for (uint64_t trial = 0, seed = 2; trial < 20000; trial++) {
        char text[128];
        struct hywait__spec spec;
        write_valid(text, sizeof text, &seed);
        text[random_next(&seed) % strlen(text)] = (char)random_next(&seed);
        if (hywait__spec_parse(text, &spec) == 0) {
            REQUIRE(spec.policy && spec.price > 0 && spec.max_late_ns >= 0);
            REQUIRE(spec.max_cpu >= 0 && spec.max_cpu <= 1);
            continue;
        }
        refused++;
        for (const char *c = hywait_last_error(); *c; c++)
            REQUIRE(!iscntrl((unsigned char)*c));
    }
    CHECK_BETWEEN(refused, 15000, 19999);
}
