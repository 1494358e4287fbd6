/* The same transfers and kernels give the same bytes on PoCL and on the simulated GPU. */
#include "tests/support/check.h"
#include "tools/common/random.h"

#include <string.h>

#define WORDS 64
#define SIZE (WORDS * sizeof(cl_uint))
#define NO_EVENTS 0, NULL, NULL

static struct rig rig;
static cl_uint expected[WORDS];

/* Words first to first + count become x * a + b, on the device and in the expectation. */
static void transform(cl_kernel kernel, size_t first, size_t count, cl_uint a, cl_uint b)
{
    clSetKernelArg(kernel, 1, sizeof a, &a);
    clSetKernelArg(kernel, 2, sizeof b, &b);
    clSetKernelArg(kernel, 3, sizeof(cl_uint), &(cl_uint){1000});
    REQUIRE_OK(clEnqueueNDRangeKernel(rig.queue, kernel, 1, &first, &count, NULL, NO_EVENTS));
    for (size_t i = first; i < first + count; i++)
        expected[i] = expected[i] * a + b;
}

static void compare(cl_mem buffer)
{
    cl_uint words[WORDS] = {0};
    REQUIRE_OK(clEnqueueReadBuffer(rig.queue, buffer, CL_TRUE, 0, SIZE, words, NO_EVENTS));
    cr_assert_arr_eq(words, expected, SIZE);
}

static void check_kernels(cl_mem buffer)
{
    cl_kernel kernel = rig_kernel(&rig, "transform");
    clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
    cl_kernel clone = clCloneKernel(kernel, NULL);
    transform(kernel, 0, WORDS, 3, 1);
    transform(clone, 8, 16, 5, 2);
    compare(buffer);
    clReleaseKernel(clone);
    clReleaseKernel(kernel);
}

static void check_spans(cl_mem buffer)
{
    cl_uint relay[4];
    REQUIRE_OK(clEnqueueFillBuffer(rig.queue, buffer, &(cl_uint){9}, 4, 4, 12, NO_EVENTS));
    expected[1] = expected[2] = expected[3] = 9;
    REQUIRE_OK(clEnqueueCopyBuffer(rig.queue, buffer, buffer, 0, 128, 32, NO_EVENTS));
    memcpy(expected + 32, expected, 32);
    REQUIRE_OK(clEnqueueReadBuffer(rig.queue, buffer, CL_FALSE, 40, 16, relay, NO_EVENTS));
    REQUIRE_OK(clEnqueueWriteBuffer(rig.queue, buffer, CL_FALSE, 200, 16, relay, NO_EVENTS));
    memcpy(expected + 50, expected + 10, 16);
    compare(buffer);
}

static void check_rects(cl_mem buffer)
{
    const size_t origin[] = {4, 1, 0}, zero[3] = {0}, region[] = {8, 2, 1};
    cl_uint corner[4];
    REQUIRE_OK(clEnqueueReadBufferRect(rig.queue, buffer, CL_TRUE, origin, zero, region, 32, 0, 0,
                                       0, corner, NO_EVENTS));
    cr_assert(corner[1] == expected[10] && corner[2] == expected[17]);
    REQUIRE_OK(clEnqueueWriteBufferRect(rig.queue, buffer, CL_TRUE, zero, zero, region, 64, 0, 0, 0,
                                        corner, NO_EVENTS));
    memcpy(expected, corner, 8);
    memcpy(expected + 16, corner + 2, 8);
    compare(buffer);
}

static void check_maps(cl_mem buffer)
{
    cl_mem part = clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                    &(cl_buffer_region){128, 64}, NULL);
    cl_uint *mapped = clEnqueueMapBuffer(rig.queue, part, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 8, 8,
                                         NO_EVENTS, NULL);
    CHECK_EQUAL(mapped[1], expected[35]);
    mapped[0] = expected[34] = 4242;
    REQUIRE_OK(clEnqueueUnmapMemObject(rig.queue, part, mapped, NO_EVENTS));
    compare(buffer);
    clReleaseMemObject(part);
}

static void check_images(cl_mem buffer)
{
    const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
    const size_t zero[3] = {0}, whole[] = {8, 8, 1}, origin[] = {2, 3, 0}, patch[] = {1, 2, 1};
    cl_mem image = clCreateImage2D(rig.context, 0, &format, 8, 8, 0, NULL, NULL);
    cl_uint pixels[WORDS];
    size_t pitch = 0;
    REQUIRE_OK(clEnqueueCopyBufferToImage(rig.queue, buffer, image, 0, zero, whole, NO_EVENTS));
    REQUIRE_OK(
        clEnqueueFillImage(rig.queue, image, (cl_uint[]){7, 7, 7, 7}, origin, patch, NO_EVENTS));
    expected[26] = expected[34] = 0x07070707;
    REQUIRE_OK(clEnqueueReadImage(rig.queue, image, CL_TRUE, zero, whole, 0, 0, pixels, NO_EVENTS));
    cr_assert_arr_eq(pixels, expected, SIZE);
    cl_uint *mapped = clEnqueueMapImage(rig.queue, image, CL_TRUE, CL_MAP_READ, origin,
                                        (size_t[]){2, 2, 1}, &pitch, NULL, NO_EVENTS, NULL);
    CHECK_EQUAL(mapped[pitch / sizeof *mapped + 1], expected[35]);
    REQUIRE_OK(clEnqueueUnmapMemObject(rig.queue, image, mapped, NO_EVENTS));
    REQUIRE_OK(clEnqueueCopyImageToBuffer(rig.queue, image, buffer, zero, whole, 0, NO_EVENTS));
    compare(buffer);
    clReleaseMemObject(image);
}

static void check_svm(void)
{
    cl_uint words[WORDS];
    void *shared = clSVMAlloc(rig.context, CL_MEM_READ_WRITE, SIZE, 0);
    cl_kernel kernel = rig_kernel(&rig, "transform");
    REQUIRE_OK(clEnqueueSVMMemcpy(rig.queue, CL_TRUE, shared, expected, SIZE, NO_EVENTS));
    REQUIRE_OK(clSetKernelArgSVMPointer(kernel, 0, shared));
    transform(kernel, 0, WORDS, 11, 13);
    REQUIRE_OK(clEnqueueSVMMemcpy(rig.queue, CL_TRUE, words, shared, SIZE, NO_EVENTS));
    cr_assert_arr_eq(words, expected, SIZE);
    clReleaseKernel(kernel);
    clSVMFree(rig.context, shared);
}

static void check_everything(struct rig opened)
{
    uint64_t seed = 1;
    rig = opened;
    for (size_t i = 0; i < WORDS; i++)
        expected[i] = (cl_uint)random_next(&seed);
    cl_mem buffer = rig_buffer(&rig, SIZE, expected);
    check_kernels(buffer);
    check_spans(buffer);
    check_rects(buffer);
    check_maps(buffer);
    check_images(buffer);
    check_svm();
    clReleaseMemObject(buffer);
    rig_close(&rig);
}

TestSuite(data, .timeout = 120);

Test(data, on_the_simulated_gpu)
{
    check_everything(rig_open(""));
    check_everything(rig_open("batch,publish-in-wait,status-in-wait,sleep-wait"));
    check_everything(rig_open("spin-enqueue,shared-device"));
}

Test(data, on_pocl)
{
    check_everything(rig_open_pocl());
}
