/* Getting the drop-in in front of CUDA, for a program and its children. */
#ifndef HYWAIT_TOOLS_CLI_PRELOAD_H
#define HYWAIT_TOOLS_CLI_PRELOAD_H

/* Sets LD_PRELOAD if this host has CUDA's driver, or prints why it cannot. */
void preload_prepare(void);

#endif
