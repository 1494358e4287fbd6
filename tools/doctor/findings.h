/* From measurements to verdicts, as a JSON document from which the text is made. */
#ifndef HYWAIT_TOOLS_DOCTOR_FINDINGS_H
#define HYWAIT_TOOLS_DOCTOR_FINDINGS_H

#include "tools/common/json.h"
#include "tools/doctor/checkup.h"

#define DOCTOR_REPORT_VERSION 1

json_t *host_findings(const struct host_checkup *host);

/* A verdict that the measurements cannot carry is null, and is left out of the device's rule. */
json_t *device_findings(const struct device_checkup *stock, const struct device_checkup *drop_in);

void print_host(const json_t *host);
void print_device(const json_t *device);

#endif
