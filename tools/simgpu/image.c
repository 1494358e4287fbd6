/* Two-dimensional images with one or four channels. */
#include "tools/simgpu/memory.h"

#include <string.h>

static const cl_image_format formats[] = {
    {CL_RGBA, CL_UNSIGNED_INT8}, {CL_RGBA, CL_UNORM_INT8}, {CL_RGBA, CL_UNSIGNED_INT32},
    {CL_RGBA, CL_FLOAT},         {CL_R, CL_UNSIGNED_INT8}, {CL_R, CL_UNORM_INT8},
    {CL_R, CL_UNSIGNED_INT32},   {CL_R, CL_FLOAT},
};

static bool is_image(cl_mem memory)
{
    return sim_is(memory, SIM_MEMORY) && memory->type == CL_MEM_OBJECT_IMAGE2D;
}

static bool has_byte_channels(const cl_image_format *format)
{
    return format->image_channel_data_type == CL_UNSIGNED_INT8 ||
           format->image_channel_data_type == CL_UNORM_INT8;
}

/* 0 for a format that is not supported. */
static size_t pixel_size_of(const cl_image_format *format)
{
    size_t channels = format->image_channel_order == CL_R ? 1 : 4;
    for (size_t i = 0; i < SIM_COUNT(formats); i++)
        if (memcmp(format, &formats[i], sizeof *format) == 0)
            return has_byte_channels(format) ? channels : 4 * channels;
    return 0;
}

static cl_mem create_2d(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                        size_t width, size_t height, size_t pitch, void *host, cl_int *error)
{
    SIM_CALL;
    if (!format)
        return sim_result(NULL, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, error);
    size_t pixel_size = pixel_size_of(format);
    if (!pixel_size)
        return sim_result(NULL, CL_IMAGE_FORMAT_NOT_SUPPORTED, error);
    size_t region[] = {width * pixel_size, height, 1};
    if (!width || !height || width > SIM_MAX_IMAGE_SIDE || height > SIM_MAX_IMAGE_SIDE ||
        (pitch && (!host || pitch < region[0])))
        return sim_result(NULL, CL_INVALID_IMAGE_SIZE, error);
    cl_mem image =
        sim_create_memory(context, CL_MEM_OBJECT_IMAGE2D, flags, region[0] * height, host, error);
    if (!image)
        return NULL;
    struct sim_view source = {.base = host, .row_pitch = pitch ? pitch : region[0]};
    image->format = *format;
    image->pixel_size = pixel_size;
    image->width = width;
    image->height = height;
    image->mirror_pitch = image->mirror ? source.row_pitch : region[0];
    if (host)
        sim_copy_rect(sim_packed_view(image->data, region), source, region);
    return image;
}

static cl_mem create_image(cl_context context, cl_mem_flags flags, const cl_image_format *format,
                           const cl_image_desc *shape, void *host, cl_int *error)
{
    if (!shape)
        return sim_result(NULL, CL_INVALID_IMAGE_DESCRIPTOR, error);
    if (shape->image_type != CL_MEM_OBJECT_IMAGE2D || shape->buffer)
        return sim_result(NULL, CL_IMAGE_FORMAT_NOT_SUPPORTED, error);
    return create_2d(context, flags, format, shape->image_width, shape->image_height,
                     shape->image_row_pitch, host, error);
}

static cl_mem create_image_with_list(cl_context context, const cl_mem_properties *list,
                                     cl_mem_flags flags, const cl_image_format *format,
                                     const cl_image_desc *shape, void *host, cl_int *error)
{
    return list && list[0] ? sim_result(NULL, CL_INVALID_PROPERTY, error)
                           : create_image(context, flags, format, shape, host, error);
}

static cl_int list_formats(cl_context context, SIM_IGNORED cl_mem_flags flags,
                           cl_mem_object_type type, cl_uint room, cl_image_format *list,
                           cl_uint *count)
{
    if (!sim_is(context, SIM_CONTEXT))
        return CL_INVALID_CONTEXT;
    if (list && !room)
        return CL_INVALID_VALUE;
    cl_uint found = type == CL_MEM_OBJECT_IMAGE2D ? SIM_COUNT(formats) : 0;
    if (list)
        memcpy(list, formats, (found < room ? found : room) * sizeof *list);
    if (count)
        *count = found;
    return CL_SUCCESS;
}

static cl_int image_info(cl_mem image, cl_image_info name, SIM_INFO_PARAMETERS)
{
    if (!is_image(image))
        return CL_INVALID_MEM_OBJECT;
    switch (name) {
    case CL_IMAGE_FORMAT:
        return SIM_ANSWER_BYTES(&image->format, sizeof image->format);
    case CL_IMAGE_ELEMENT_SIZE:
        return SIM_ANSWER(size_t, image->pixel_size);
    case CL_IMAGE_ROW_PITCH:
        return SIM_ANSWER(size_t, image->mirror_pitch);
    case CL_IMAGE_WIDTH:
        return SIM_ANSWER(size_t, image->width);
    case CL_IMAGE_HEIGHT:
        return SIM_ANSWER(size_t, image->height);
    case CL_IMAGE_SLICE_PITCH:
    case CL_IMAGE_DEPTH:
    case CL_IMAGE_ARRAY_SIZE:
    case CL_IMAGE_BUFFER:
        return SIM_ANSWER(size_t, 0);
    case CL_IMAGE_NUM_MIP_LEVELS:
    case CL_IMAGE_NUM_SAMPLES:
        return SIM_ANSWER(cl_uint, 0);
    default:
        return CL_INVALID_VALUE;
    }
}

struct sim_side sim_image_rect(cl_mem image, const size_t *origin, const size_t *region)
{
    if (!is_image(image))
        return (struct sim_side){.error = CL_INVALID_MEM_OBJECT};
    if (!origin || !region || origin[0] > image->width || region[0] > image->width - origin[0] ||
        origin[2] != 0 || region[2] != 1)
        return (struct sim_side){.error = CL_INVALID_VALUE};
    size_t pixel_size = image->pixel_size;
    return sim_memory_rect(image, (size_t[]){origin[0] * pixel_size, origin[1], 0},
                           (size_t[]){region[0] * pixel_size, region[1], 1},
                           image->width * pixel_size, 0);
}

static struct sim_side host_like(const struct sim_side *image, const void *host, size_t row_pitch)
{
    return sim_host_rect(host, (size_t[3]){0}, image->region, row_pitch, 0);
}

static struct sim_side buffer_like(const struct sim_side *image, cl_mem buffer, size_t offset)
{
    if (image->error)
        return *image;
    return sim_buffer_rect(buffer, (size_t[]){offset, 0, 0}, image->region, 0, 0);
}

static cl_int read_image(cl_command_queue queue, cl_mem image, cl_bool blocking,
                         const size_t *origin, const size_t *region, size_t row_pitch,
                         SIM_IGNORED size_t slice_pitch, void *host, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    struct sim_side from = sim_image_rect(image, origin, region);
    return sim_enqueue_copy(SIM_REQUEST(CL_COMMAND_READ_IMAGE, blocking),
                            host_like(&from, host, row_pitch), from);
}

static cl_int write_image(cl_command_queue queue, cl_mem image, cl_bool blocking,
                          const size_t *origin, const size_t *region, size_t row_pitch,
                          SIM_IGNORED size_t slice_pitch, const void *host, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    struct sim_side to = sim_image_rect(image, origin, region);
    return sim_enqueue_copy(SIM_REQUEST(CL_COMMAND_WRITE_IMAGE, blocking), to,
                            host_like(&to, host, row_pitch));
}

static cl_int copy_image(cl_command_queue queue, cl_mem from, cl_mem to, const size_t *from_origin,
                         const size_t *to_origin, const size_t *region, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    if (is_image(from) && is_image(to) &&
        memcmp(&from->format, &to->format, sizeof to->format) != 0)
        return CL_IMAGE_FORMAT_MISMATCH;
    return sim_enqueue_copy(SIM_REQUEST(CL_COMMAND_COPY_IMAGE, false),
                            sim_image_rect(to, to_origin, region),
                            sim_image_rect(from, from_origin, region));
}

static cl_int image_to_buffer(cl_command_queue queue, cl_mem image, cl_mem buffer,
                              const size_t *origin, const size_t *region, size_t offset,
                              SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    struct sim_side from = sim_image_rect(image, origin, region);
    return sim_enqueue_copy(SIM_REQUEST(CL_COMMAND_COPY_IMAGE_TO_BUFFER, false),
                            buffer_like(&from, buffer, offset), from);
}

static cl_int buffer_to_image(cl_command_queue queue, cl_mem buffer, cl_mem image, size_t offset,
                              const size_t *origin, const size_t *region, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    struct sim_side to = sim_image_rect(image, origin, region);
    return sim_enqueue_copy(SIM_REQUEST(CL_COMMAND_COPY_BUFFER_TO_IMAGE, false), to,
                            buffer_like(&to, buffer, offset));
}

static cl_uchar byte_of(const void *colour, size_t channel, cl_channel_type type)
{
    if (type == CL_UNSIGNED_INT8)
        return (cl_uchar)hywait__min(((const cl_uint *)colour)[channel], CL_UCHAR_MAX);
    float scaled = ((const float *)colour)[channel] * CL_UCHAR_MAX + 0.5F;
    return scaled >= CL_UCHAR_MAX ? CL_UCHAR_MAX : (cl_uchar)(scaled > 0 ? scaled : 0);
}

static cl_int fill_image(cl_command_queue queue, cl_mem image, const void *colour,
                         const size_t *origin, const size_t *region, SIM_EVENT_PARAMETERS)
{
    SIM_CALL;
    if (!is_image(image))
        return CL_INVALID_MEM_OBJECT;
    cl_uchar bytes[4];
    if (colour && has_byte_channels(&image->format)) {
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = byte_of(colour, i, image->format.image_channel_data_type);
        colour = bytes;
    }
    return sim_enqueue_fill(SIM_REQUEST(CL_COMMAND_FILL_IMAGE, false),
                            sim_image_rect(image, origin, region), colour, image->pixel_size);
}

void sim_serve_images(cl_icd_dispatch *table)
{
    table->clCreateImage = create_image;
    table->clCreateImage2D = create_2d;
    table->clCreateImageWithProperties = create_image_with_list;
    table->clGetSupportedImageFormats = list_formats;
    table->clGetImageInfo = image_info;
    table->clEnqueueReadImage = read_image;
    table->clEnqueueWriteImage = write_image;
    table->clEnqueueCopyImage = copy_image;
    table->clEnqueueCopyImageToBuffer = image_to_buffer;
    table->clEnqueueCopyBufferToImage = buffer_to_image;
    table->clEnqueueFillImage = fill_image;
}
