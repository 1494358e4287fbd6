/* Loading a policy from a shared object. */
#ifndef HYWAIT_TOOLS_COMMON_PLUGIN_H
#define HYWAIT_TOOLS_COMMON_PLUGIN_H

/* Registers it and gives its name, or gives NULL with the cause in hywait_last_error(). */
const char *plugin_load(const char *path);

#endif
