#include "engine/core/spec.h"

#include "engine/core/catalogue.h"
#include "engine/os/error.h"
#include "engine/os/text.h"

#include <hywait/queue.h>

#include <errno.h>
#include <locale.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_PRICE 10
#define DEFAULT_GAP_NS 5000000
#define DEFAULT_GAP_SHARE 0.02

struct unit {
    const char *suffix;
    double factor;
};

struct quantity {
    const char *allowed;
    double least;
    double most;
    struct unit units[7];
};

static const struct quantity duration = {
    "a time from 1us to 86400s, in ns, us, ms or s",
    1e3,
    86400e9,
    {{"ns", 1}, {"us", 1e3}, {"\xc2\xb5s", 1e3}, {"\xce\xbcs", 1e3}, {"ms", 1e6}, {"s", 1e9}}};
static const struct quantity share = {"a share from 0.001% to 100%", 1e-5, 1, {{"%", 0.01}}};
static const struct quantity number = {"a number from 0.001 to 1000000", 1e-3, 1e6, {{"", 1}}};

/* A setting is a quantity, or else a choice between two words. */
static const struct setting {
    const char *key;
    size_t offset;
    const struct quantity *quantity;
    const char *yes;
    const char *no;
} settings[] = {
    {"price", offsetof(struct hywait__spec, price), .quantity = &number},
    {"max-late", offsetof(struct hywait__spec, max_late_ns), .quantity = &duration},
    {"max-slowdown", offsetof(struct hywait__spec, max_slowdown), .quantity = &share},
    {"max-cpu", offsetof(struct hywait__spec, max_cpu), .quantity = &share},
    {"max-sleep", offsetof(struct hywait__spec, max_sleep_ns), .quantity = &duration},
    {"watchdog", offsetof(struct hywait__spec, watchdog_ns), .quantity = &duration},
    {"io-uring", offsetof(struct hywait__spec, io_uring), NULL, "on", "off"},
    {"callbacks", offsetof(struct hywait__spec, prompt_callbacks), NULL, "prompt", "late"},
    {"driver-wait", offsetof(struct hywait__spec, driver_spins), NULL, "spins", "sleeps"},
    {"polling", offsetof(struct hywait__spec, polling_works), NULL, "works", "broken"},
};
#define SETTINGS (sizeof settings / sizeof *settings)

/* Not tolower, which follows the host program's locale. */
static char *normalise(char *word)
{
    for (char *letter = word; *letter; letter++)
        if (*letter >= 'A' && *letter <= 'Z')
            *letter = (char)(*letter - 'A' + 'a');
        else if (*letter == '_')
            *letter = '-';
    return hywait__trim(word);
}

static int set_quantity(const struct setting *setting, char *value, double *field)
{
    const struct quantity *quantity = setting->quantity;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return hywait__fail(ENOMEM, "no memory to read a number");
    char *end;
    double amount = strtod_l(value, &end, plain);
    freelocale(plain);
    for (const struct unit *unit = quantity->units; unit->suffix && end != value; unit++) {
        double scaled = amount * unit->factor;
        if (strcmp(hywait__trim(end), unit->suffix) == 0 && scaled >= quantity->least &&
            scaled <= quantity->most) {
            *field = scaled;
            return 0;
        }
    }
    return hywait__fail(EINVAL, "bad value '%.64s' for %s: it takes %s", value, setting->key,
                        quantity->allowed);
}

int hywait__parse_duration(const char *key, const char *text, int64_t *duration_ns)
{
    char copy[HYWAIT__MAX_SPEC_BYTES + 1];
    double amount_ns = 0;
    snprintf(copy, sizeof copy, "%s", text);
    int error =
        set_quantity(&(struct setting){key, .quantity = &duration}, normalise(copy), &amount_ns);
    if (!error)
        *duration_ns = (int64_t)amount_ns;
    return error;
}

static int set_choice(const struct setting *setting, const char *value, enum hywait__choice *field)
{
    if (strcmp(value, setting->yes) == 0)
        *field = HYWAIT__YES;
    else if (strcmp(value, setting->no) == 0)
        *field = HYWAIT__NO;
    else if (strcmp(value, "auto") == 0)
        *field = HYWAIT__AUTO;
    else
        return hywait__fail(EINVAL, "bad value '%.64s' for %s: it takes %s, %s or auto", value,
                            setting->key, setting->yes, setting->no);
    return 0;
}

static const char *setting_key(size_t index)
{
    return index < SETTINGS ? settings[index].key : NULL;
}

static const char *policy_name(size_t index)
{
    const struct hywait_policy *policy = hywait__policy_at(index);
    return policy ? policy->name : NULL;
}

static int refuse(const char *kind, const char *word, const char *(*allowed_at)(size_t))
{
    char allowed[384] = "";
    for (size_t i = 0, used = 0; allowed_at(i) && used < sizeof allowed; i++)
        used += (size_t)snprintf(allowed + used, sizeof allowed - used, "%s%s", i ? ", " : "",
                                 allowed_at(i));
    return hywait__fail(EINVAL, "unknown %s '%.64s': choose from %s", kind, word, allowed);
}

static int apply_setting(char *item, struct hywait__spec *spec)
{
    const char *key = normalise(strsep(&item, "="));
    char nothing[] = "";
    char *value = item ? hywait__trim(item) : nothing;
    for (const struct setting *setting = settings; setting < settings + SETTINGS; setting++) {
        if (strcmp(key, setting->key) != 0)
            continue;
        void *field = (char *)spec + setting->offset;
        return setting->quantity ? set_quantity(setting, normalise(value), field)
                                 : set_choice(setting, normalise(value), field);
    }
    if (!spec->policy->configure)
        return refuse("setting", key, setting_key);
    if (spec->policy->configure(spec->state, key, value))
        return 0;
    return hywait__fail(EINVAL, "the policy '%s' does not take %.64s=%.64s", spec->policy->name,
                        key, value);
}

int hywait__spec_parse(const char *text, struct hywait__spec *spec)
{
    if (!text)
        return hywait__fail(EINVAL, "the policy is NULL");
    char copy[HYWAIT__MAX_SPEC_BYTES + 1];
    size_t length = strnlen(text, sizeof copy);
    if (length == sizeof copy)
        return hywait__fail(E2BIG, "a policy is at most %d bytes long", HYWAIT__MAX_SPEC_BYTES);
    char *rest = memcpy(copy, text, length + 1);

    *spec = (struct hywait__spec){.policy = &hywait__balanced};
    memcpy(spec->text, text, strnlen(text, sizeof spec->text - 1));
    if (rest[strcspn(rest, ",=")] != '=') {
        const char *name = normalise(strsep(&rest, ","));
        spec->policy = hywait__policy_named(name);
        if (!spec->policy)
            return refuse("policy", name, policy_name);
    }
    spec->price = spec->policy->price > 0 ? spec->policy->price : DEFAULT_PRICE;
    spec->max_gap_ns = spec->policy->max_gap_ns > 0 ? spec->policy->max_gap_ns : DEFAULT_GAP_NS;
    spec->max_gap_share =
        spec->policy->max_gap_share > 0 ? spec->policy->max_gap_share : DEFAULT_GAP_SHARE;
    while (rest) {
        char *item = hywait__trim(strsep(&rest, ","));
        int error = *item ? apply_setting(item, spec) : 0;
        if (error)
            return error;
    }
    return 0;
}

bool hywait__spec_default(struct hywait__spec *spec)
{
    static atomic_bool warned;
    const char *text = secure_getenv("HYWAIT_POLICY");
    if (text && text[strspn(text, HYWAIT__SPACES)]) {
        if (hywait__spec_parse(text, spec) == 0)
            return true;
        if (!atomic_exchange(&warned, true))
            hywait__notice("HYWAIT_POLICY: %s; using balanced", hywait_last_error());
    }
    hywait__spec_parse("balanced", spec);
    return false;
}

int hywait_check_policy(const char *policy)
{
    struct hywait__spec spec;
    return hywait__spec_parse(policy, &spec);
}
