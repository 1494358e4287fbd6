/* Telling the program's own time from what the recorded policy and the driver added to it. */
#ifndef HYWAIT_TOOLS_TUNE_CALIBRATION_H
#define HYWAIT_TOOLS_TUNE_CALIBRATION_H

#include "tools/tune/script.h"

/* Sets the script's costs and cold curve, and takes out of its gaps what replay will add again. */
void calibrate(struct script *script);

#endif
