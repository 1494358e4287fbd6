#include "engine/core/request.h"

#include "engine/os/error.h"

int hywait__read_options(struct hywait__request *request, int64_t deadline_ns,
                         const struct hywait_options *options, const void *call_site)
{
    request->terms = (struct hywait__terms){.call_site = call_site};
    request->deadline_ns = deadline_ns;
    request->cancel = NULL;
    if (!options)
        return 0;
    if (options->size < sizeof *options)
        return hywait__fail(EINVAL,
                            "the options' size is %zu: set it to sizeof(struct hywait_options)",
                            options->size);
    request->cancel = options->cancel;
    int error = options->policy ? hywait__spec_parse(options->policy, &request->policy) : 0;
    if (options->policy && !error)
        request->terms.policy = &request->policy;
    return error;
}
