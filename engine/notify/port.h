/* What a back end needs of a port, beside the public calls. */
#ifndef HYWAIT_ENGINE_NOTIFY_PORT_H
#define HYWAIT_ENGINE_NOTIFY_PORT_H

#include "engine/core/target.h"

#include <hywait/port.h>

int hywait__port_add(hywait_port *port, const struct hywait__target *target, uint64_t user_data,
                     hywait_ticket *ticket);

/* Fails if the port is NULL, or belongs to the parent process. */
int hywait__port_check(const hywait_port *port);

#endif
