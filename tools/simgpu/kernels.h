/*
 * Kernels that take a chosen time, alike on a real device and on the simulated GPU, which knows
 * them by the start of their names.
 *
 * A tick is 1 ns on NVIDIA and on the simulated GPU. Elsewhere it is one turn of a loop, for the
 * caller to calibrate. Only the first work-item spends the time. Launch them in one dimension.
 *
 *   empty(uint, uint, uint, uint)    Nothing.
 *   busy(out, uint ticks)            Takes ticks, then sets out[0] to ticks. Also busy_b, busy_c.
 *   busy_scheduled(schedule)         Takes schedule[2 + schedule[0] % schedule[1]] ticks, and adds
 *                                    1 to schedule[0]: no argument gives the duration away.
 *   busy_sized(out, uint ticks)      As busy, but takes ticks for each work-item.
 *   transform(data, uint a, uint b, uint ticks)
 *                                    Takes ticks, and sets data[id] to data[id] * a + b.
 *   failing(out, uint ticks, int status)
 *                                    As busy, but the simulated GPU ends it with a negative status.
 */
#ifndef HYWAIT_TOOLS_SIMGPU_KERNELS_H
#define HYWAIT_TOOLS_SIMGPU_KERNELS_H

/* The words of a schedule. */
enum {
    SIMGPU_SCHEDULE_CURSOR,
    SIMGPU_SCHEDULE_LENGTH,
    SIMGPU_SCHEDULE_TICKS
};

/* spend() always gives 0, unknown to the compiler, so a caller that adds it keeps the loop. */
#define SIMGPU_KERNEL_SOURCE                                                          \
    "#if defined(__NV_CL_C_VERSION) || defined(cl_nv_pragma_unroll)\n"                \
    "ulong timer_ns(void) {\n"                                                        \
    "    ulong now;\n"                                                                \
    "    asm volatile(\"mov.u64 %0, %%globaltimer;\" : \"=l\"(now));\n"               \
    "    return now;\n"                                                               \
    "}\n"                                                                             \
    "uint spend(ulong ticks) {\n"                                                     \
    "    ulong start = timer_ns(), now = start;\n"                                    \
    "    while (now - start < ticks) now = timer_ns();\n"                             \
    "    return now == 0;\n"                                                          \
    "}\n"                                                                             \
    "#else\n"                                                                         \
    "uint spend(ulong ticks) {\n"                                                     \
    "    uint x = 1;\n"                                                               \
    "    for (ulong i = 0; i < ticks; i++) x ^= x >> 7, x *= 0x9e3779b1u;\n"          \
    "    return x == 0;\n"                                                            \
    "}\n"                                                                             \
    "#endif\n"                                                                        \
    "#define FIRST (get_global_id(0) == get_global_offset(0))\n"                      \
    "#define SPEND(total) if (FIRST) out[0] = ticks + spend(total)\n"                 \
    "kernel void empty(uint a, uint b, uint c, uint d) {}\n"                          \
    "kernel void busy(global uint *out, uint ticks) { SPEND(ticks); }\n"              \
    "kernel void busy_b(global uint *out, uint ticks) { SPEND(ticks); }\n"            \
    "kernel void busy_c(global uint *out, uint ticks) { SPEND(ticks); }\n"            \
    "kernel void busy_sized(global uint *out, uint ticks) {\n"                        \
    "    SPEND((ulong)ticks * get_global_size(0));\n"                                 \
    "}\n"                                                                             \
    "kernel void busy_scheduled(global uint *schedule) {\n"                           \
    "    if (FIRST) {\n"                                                              \
    "        uint cursor = schedule[0];\n"                                            \
    "        schedule[0] = cursor + 1 + spend(schedule[2 + cursor % schedule[1]]);\n" \
    "    }\n"                                                                         \
    "}\n"                                                                             \
    "kernel void transform(global uint *data, uint a, uint b, uint ticks) {\n"        \
    "    size_t id = get_global_id(0);\n"                                             \
    "    data[id] = data[id] * a + b + spend(FIRST ? ticks : 0);\n"                   \
    "}\n"                                                                             \
    "kernel void failing(global uint *out, uint ticks, int status) { SPEND(ticks); }\n"

#endif
