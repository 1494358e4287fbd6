/*
 * The kernels of kernels.h as an image for cuModuleLoadData, so that one program runs on NVIDIA's
 * driver and on the simulated one. A tick is 1 ns. `failing` traps if its status is negative.
 */
#ifndef HYWAIT_TOOLS_SIMGPU_CUDA_KERNELS_PTX_H
#define HYWAIT_TOOLS_SIMGPU_CUDA_KERNELS_PTX_H

/* clang-format off */

/* Opens a kernel, with its first parameter in `data` and the thread's place in `id`. */
#define SIMCUDA_PTX_ENTRY(name, parameters) \
    ".visible .entry " name "(.param .u64 pointer" parameters ") {\n" \
    "  .reg .pred p; .reg .u32 id, x, y, z; .reg .u64 data, ticks, start, now;\n" \
    "  ld.param.u64 data, [pointer]; cvta.to.global.u64 data, data;\n" \
    "  mov.u32 x, %ctaid.x; mov.u32 y, %ntid.x; mov.u32 z, %tid.x; mad.lo.u32 id, x, y, z;\n"

#define SIMCUDA_PTX_FIRST_ONLY "  setp.ne.u32 p, id, 0; @p ret;\n"

#define SIMCUDA_PTX_SPEND_TICKS \
    "  mov.u64 start, %globaltimer;\n" \
    "spend:\n" \
    "  mov.u64 now, %globaltimer; sub.u64 now, now, start;\n" \
    "  setp.lt.u64 p, now, ticks; @p bra spend;\n"

#define SIMCUDA_PTX_BUSY(name, parameters, before, after) \
    SIMCUDA_PTX_ENTRY(name, ", .param .u32 length" parameters) SIMCUDA_PTX_FIRST_ONLY \
    "  ld.param.u32 x, [length]; cvt.u64.u32 ticks, x;\n" \
    before SIMCUDA_PTX_SPEND_TICKS after \
    "  st.global.u32 [data], x; ret;\n" \
    "}\n"

#define SIMCUDA_KERNEL_PTX \
    ".version 6.3\n.target sm_75\n.address_size 64\n" \
    ".visible .entry empty(.param .u32 a, .param .u32 b, .param .u32 c, .param .u32 d) { ret; }\n" \
    SIMCUDA_PTX_BUSY("busy", "", "", "") \
    SIMCUDA_PTX_BUSY("busy_b", "", "", "") \
    SIMCUDA_PTX_BUSY("busy_c", "", "", "") \
    SIMCUDA_PTX_BUSY("busy_sized", "", \
        "  mov.u32 z, %nctaid.x; mul.lo.u32 y, y, z; mul.wide.u32 ticks, x, y;\n", "") \
    SIMCUDA_PTX_BUSY("failing", ", .param .s32 status", "", \
        "  ld.param.u32 y, [status]; setp.lt.s32 p, y, 0; @p trap;\n") \
    SIMCUDA_PTX_ENTRY("busy_scheduled", "") SIMCUDA_PTX_FIRST_ONLY \
    "  ld.global.u32 x, [data]; ld.global.u32 y, [data+4]; rem.u32 y, x, y;\n" \
    "  mad.wide.u32 now, y, 4, data; ld.global.u32 y, [now+8]; cvt.u64.u32 ticks, y;\n" \
    SIMCUDA_PTX_SPEND_TICKS \
    "  add.u32 x, x, 1; st.global.u32 [data], x; ret;\n" \
    "}\n" \
    SIMCUDA_PTX_ENTRY("transform", ", .param .u32 a, .param .u32 b, .param .u32 length") \
    "  ld.param.u32 x, [length]; setp.eq.u32 p, id, 0; selp.u32 x, x, 0, p;\n" \
    "  cvt.u64.u32 ticks, x;\n" \
    SIMCUDA_PTX_SPEND_TICKS \
    "  mad.wide.u32 data, id, 4, data; ld.global.u32 x, [data];\n" \
    "  ld.param.u32 y, [a]; ld.param.u32 z, [b]; mad.lo.u32 x, x, y, z;\n" \
    "  st.global.u32 [data], x; ret;\n" \
    "}\n"

/* clang-format on */

#endif
