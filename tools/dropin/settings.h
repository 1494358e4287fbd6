/* The drop-in's settings. Each is an option of `hywait run` and an environment variable. */
#ifndef HYWAIT_TOOLS_DROPIN_SETTINGS_H
#define HYWAIT_TOOLS_DROPIN_SETTINGS_H

#include <stdbool.h>

/* They are checked in this order, so a plug-in is loaded before its policy is named. */
enum setting_id {
    SETTING_PLUGIN,
    SETTING_POLICY,
    SETTING_QUEUE,
    SETTING_CONFIG,
    SETTING_REPORT,
    SETTING_TRACE,
    SETTING_POLL_WAIT,
    SETTING_COUNT
};

struct setting {
    const char *option;
    const char *variable;
    const char *argument;
    const char *help;
    int (*accept)(const char *value); /* 0, or an error that hywait_last_error() describes. */
    const char *implied;              /* The value of an option that is given without one. */
    bool repeats;                     /* The values are joined by ';'. */
    bool is_path;                     /* The launcher makes it absolute, as programs move about. */
};

extern const struct setting settings[SETTING_COUNT];

#define REPORT_TO_STDERR "-"

/* What the launcher tells the layer, beside the settings. */
#define LAYERS_COPY_VARIABLE "HYWAIT_OPENCL_LAYERS"

/* Accepts a value, less the space around it, or fails and leaves the setting as it was. */
int setting_set(enum setting_id id, const char *value);

/* Sets it from its variable. A wrong value gives a notice and is unset, so none repeats it. */
void setting_read_variable(enum setting_id id);

const char *setting_value(enum setting_id id); /* NULL if it is not set. */

/* The report's file, REPORT_TO_STDERR, or NULL if no report is wanted. */
const char *setting_report_target(void);

/* Sends the engine's notices to stderr, up to a limit. */
void print_notices(void);

#endif
