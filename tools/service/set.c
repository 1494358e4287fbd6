/* hywait set */
#include <argp.h>
#include <error.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/common/command.h"
#include "tools/common/plugin.h"
#include "tools/common/text.h"
#include "tools/service/commands.h"
#include "tools/service/pages.h"

#define ALL_QUEUES "program:*"
#define PATIENCE_NS HYWAIT__SECOND

enum {
    KEY_QUEUE = 0x100,
    KEY_PLUGIN
};

struct request {
    const char *target;
    char *policy;
    size_t rule_count;
    char *rules[HYWAIT__PAGE_ORDERS - 1]; /* Each is SELECTOR, or SELECTOR=SPEC. */
    size_t count;
    struct hywait__order orders[HYWAIT__PAGE_ORDERS];
};

static void add_order(struct request *request, char *text, char *policy)
{
    struct hywait__selector selector;
    struct hywait__order *order = &request->orders[request->count++];
    if (!policy)
        error(EXIT_USAGE, 0, "name a policy, such as power, or native to turn hywait off");
    else if (hywait__selector_parse(text, &selector) != 0 || hywait_check_policy(policy) != 0)
        error(EXIT_USAGE, 0, "%s", hywait_last_error());
    else if (selector.kind == HYWAIT__BY_KERNEL)
        error(EXIT_USAGE, 0, "a kernel's rule needs a restart; select by index:N or device:NAME");
    else if ((size_t)snprintf(order->selector, sizeof order->selector, "%s:%s",
                              hywait__selector_names[selector.kind],
                              selector.pattern) >= sizeof order->selector ||
             (size_t)snprintf(order->policy, sizeof order->policy, "%s", hywait__trim(policy)) >=
                 sizeof order->policy)
        error(EXIT_USAGE, 0, "a selector may have %zu bytes, and a policy %zu",
              sizeof order->selector - 1, sizeof order->policy - 1);
}

/* SPEC is for the selectors that bring none, or else for all queues. */
static void make_orders(struct request *request)
{
    bool is_for_all = request->policy || !request->rule_count;
    for (size_t i = 0; i < request->rule_count; i++)
        is_for_all &= strchr(request->rules[i], '=') != NULL;
    if (is_for_all)
        add_order(request, (char[]){ALL_QUEUES}, request->policy);
    for (size_t i = 0; i < request->rule_count; i++) {
        char *policy = request->rules[i], *selector = strsep(&policy, "=");
        add_order(request, selector, policy ? policy : request->policy);
    }
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct request *request = state->input;
    if (key == KEY_QUEUE && request->rule_count == HYWAIT__PAGE_ORDERS - 1)
        argp_error(state, "--queue may be given %d times", HYWAIT__PAGE_ORDERS - 1);
    else if (key == KEY_QUEUE)
        request->rules[request->rule_count++] = argument;
    else if (key == KEY_PLUGIN && !plugin_load(argument))
        error(EXIT_USAGE, 0, "--plugin: %s", hywait_last_error());
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name a process, by its PID or its program");
    else if (key == ARGP_KEY_ARG && state->arg_num == 0)
        request->target = argument;
    else if (key == ARGP_KEY_ARG && state->arg_num == 1)
        request->policy = argument;
    else if (key != KEY_PLUGIN)
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static bool is_for_all_queues(const struct hywait__order *order)
{
    return strcmp(order->selector, ALL_QUEUES) == 0;
}

static bool selects(struct hywait__order order, const struct hywait__page *page,
                    const struct hywait__row *row)
{
    struct hywait__selector selector;
    const struct hywait__subject subject = page_subject(page, row);
    return row->in_use && hywait__selector_parse(order.selector, &selector) == 0 &&
           hywait__selector_matches(&selector, &subject);
}

static bool selects_any(const struct hywait__order *order, const struct found *list)
{
    for (; list; list = list->next)
        for (size_t i = 0; i < HYWAIT__PAGE_ROWS; i++)
            if (selects(*order, &list->page, &list->page.rows[i]))
                return true;
    return is_for_all_queues(order);
}

/* The first slot is for all queues. Another is free once a later order covers its queues. */
static struct hywait__order *slot_for(struct hywait__page *page, const struct hywait__order *order)
{
    struct hywait__order held, *free_slot = NULL;
    if (is_for_all_queues(order))
        return &page->orders[0];
    uint32_t covered = hywait__order_read(&page->orders[0], &held) ? held.serial : 0;
    for (struct hywait__order *slot = page->orders + 1; slot < page->orders + HYWAIT__PAGE_ORDERS;
         slot++) {
        if (!hywait__order_read(slot, &held) || held.serial < covered)
            free_slot = slot;
        else if (strcasecmp(held.selector, order->selector) == 0)
            return slot;
    }
    return free_slot;
}

static bool give_orders(struct request *request, struct found *found)
{
    int fd = page_begin_orders(found);
    bool is_given = fd >= 0;
    for (size_t i = 0; is_given && i < request->count; i++) {
        struct hywait__order *order = &request->orders[i], *slot = slot_for(&found->page, order);
        if (!slot)
            error(0, 0, "%s has no room for %s: set a policy for all its queues first",
                  found->label, text_make_printable(strdupa(order->selector)));
        is_given = slot && page_give_order(found, fd, slot, order);
    }
    if (fd >= 0)
        close(fd);
    return is_given;
}

/* The last of this command's orders for the row, or NULL. */
static const struct hywait__order *order_for(const struct request *request,
                                             const struct found *found, size_t row)
{
    for (size_t i = request->count; i-- > 0;)
        if (selects(request->orders[i], &found->page, &found->page.rows[row]))
            return &request->orders[i];
    return NULL;
}

static bool is_pending(const struct request *request, const struct found *found)
{
    struct hywait__order order;
    for (size_t i = 0; i < HYWAIT__PAGE_ROWS; i++)
        if (order_for(request, found, i) &&
            page_pending_order(&found->page, &found->page.rows[i], &order))
            return true;
    return false;
}

static bool print_results(const struct request *request, const struct found *found)
{
    bool is_accepted = true, has_queues = false;
    for (size_t i = 0; i < HYWAIT__PAGE_ROWS; i++) {
        const struct hywait__row *row = &found->page.rows[i];
        struct hywait__order order;
        has_queues |= row->in_use;
        if (!order_for(request, found, i))
            continue;
        if (page_pending_order(&found->page, row, &order)) {
            printf("%s, queue %u: %s from its next use\n", found->label, row->number, order.policy);
        } else if (row->refused > row->obeyed) {
            error(0, 0, "%s does not have that policy; queue %u keeps %s", found->label,
                  row->number, row->policy);
            is_accepted = false;
        } else {
            printf("%s, queue %u: %s\n", found->label, row->number, row->policy);
        }
    }
    if (!has_queues)
        printf("%s has no queue now; its next will take the policy\n", found->label);
    return is_accepted;
}

static bool set(struct request *request, struct found *list)
{
    for (struct hywait__order *order = request->orders; order < request->orders + request->count;
         order++) {
        if (!selects_any(order, list)) {
            error(0, 0, "no queue matches %s, so nothing has changed; 'hywait status' lists them",
                  text_make_printable(order->selector));
            return false;
        }
    }
    bool succeeded = true;
    for (struct found *found = list; found; found = found->next) {
        bool is_given = give_orders(request, found);
        found->pid = is_given ? found->pid : 0;
        succeeded &= is_given;
    }
    int64_t deadline_ns = hywait_after(PATIENCE_NS);
    for (struct found *found = list; found; found = found->next) {
        bool is_there = found->pid != 0;
        while (is_there && (is_there = page_refresh(found)) && is_pending(request, found) &&
               hywait__now() < deadline_ns)
            page_pause();
        succeeded &= !is_there || print_results(request, found);
    }
    return succeeded;
}

int set_command(int argc, char **argv)
{
    static const struct argp_option options[] = {
        {"queue", KEY_QUEUE, "SELECTOR[=SPEC]", 0,
         "Change only the queues with index:N or device:NAME; may be repeated", 0},
        {"plugin", KEY_PLUGIN, "FILE", 0,
         "Check SPEC against this plug-in, which the process must have loaded", 0},
        {0}};
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .args_doc = "PID|PROGRAM SPEC",
        .doc = "Change the policy of a running process, until it exits."
               "\vSPEC is a policy such as power or balanced,max-late=50us. native turns hywait "
               "off. A wrong SPEC changes nothing.",
    };
    static struct request request;
    if (argp_parse(&parser, argc, argv, 0, NULL, &request) || !request.target)
        return EXIT_USAGE;
    make_orders(&request);
    struct found *list = pages_find(request.target);
    bool succeeded = list && set(&request, list);
    pages_free(list);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
