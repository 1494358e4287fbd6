/*
 * clblast-gemm PLATFORM SIZE SECONDS: multiplies square matrices with CLBlast, reading a row back
 * after each product. It prints "ready", then its rate, then a digest of the whole result.
 */
#include <clblast_c.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MAX_PLATFORMS 16
#define WARM_UPS 3

struct product {
    cl_command_queue queue;
    cl_mem a, b, c;
    size_t size;
    float *host;
};

static void check(int code, const char *what)
{
    if (code) {
        fprintf(stderr, "clblast-gemm: %s failed with %d\n", what, code);
        exit(EXIT_FAILURE);
    }
}

static double now_s(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Small whole numbers, so that the product is exact in any order of addition. */
static cl_mem make_matrix(cl_context context, const struct product *product, size_t step)
{
    size_t count = product->size * product->size;
    for (size_t i = 0; i < count; i++)
        product->host[i] = (float)(i * step % 13) - 6;
    cl_int code;
    cl_mem matrix =
        clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, count * sizeof(float), product->host, &code);
    check(code, "clCreateBuffer");
    return matrix;
}

static struct product set_up(unsigned long platform, size_t size)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    cl_device_id device;
    char name[256];
    check(clGetPlatformIDs(MAX_PLATFORMS, platforms, &count), "clGetPlatformIDs");
    check(platform >= count || platform >= MAX_PLATFORMS, "finding that platform");
    check(clGetDeviceIDs(platforms[platform], CL_DEVICE_TYPE_ALL, 1, &device, NULL),
          "clGetDeviceIDs");
    check(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL), "clGetDeviceInfo");
    printf("Device: %s\n", name);

    cl_int code;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &code);
    check(code, "clCreateContext");
    struct product product = {.queue = clCreateCommandQueue(context, device, 0, &code),
                              .size = size,
                              .host = calloc(size * size, sizeof(float))};
    check(code, "clCreateCommandQueue");
    check(!product.host, "calloc");
    product.a = make_matrix(context, &product, 3);
    product.b = make_matrix(context, &product, 5);
    product.c = make_matrix(context, &product, 0);
    return product;
}

static void multiply(struct product *product, size_t rows_to_read)
{
    size_t n = product->size;
    check(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, n, n, n, 1,
                       product->a, 0, n, product->b, 0, n, 0, product->c, 0, n, &product->queue,
                       NULL),
          "CLBlastSgemm");
    check(clEnqueueReadBuffer(product->queue, product->c, CL_TRUE, 0,
                              rows_to_read * n * sizeof(float), product->host, 0, NULL, NULL),
          "clEnqueueReadBuffer");
}

int main(int argc, char **argv)
{
    check(argc != 4, "reading PLATFORM SIZE SECONDS");
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct product product = set_up(strtoul(argv[1], NULL, 10), strtoul(argv[2], NULL, 10));
    for (int i = 0; i < WARM_UPS; i++)
        multiply(&product, 1);

    puts("ready");
    double seconds = strtod(argv[3], NULL), started_s = now_s();
    long products = 0;
    for (; now_s() - started_s < seconds; products++)
        multiply(&product, 1);
    printf("rate: %.4f products a second\n", (double)products / (now_s() - started_s));

    multiply(&product, product.size);
    uint64_t digest = 0;
    for (size_t i = 0; i < product.size * product.size; i++)
        digest = digest * 1000003 + (uint64_t)(int64_t)product.host[i];
    printf("digest: %016" PRIx64 "\n", digest);
    free(product.host);
    return EXIT_SUCCESS;
}
