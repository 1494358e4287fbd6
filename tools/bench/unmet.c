#include "tools/bench/unmet.h"

void bench_read_unmet_budgets(struct bench_results *results, size_t method, int report_file)
{
    json_t *report = json_loadfd(report_file, 0, NULL);
    const json_t *queues = json_object_get(report, "queues");
    for (size_t workload = 0, queue = 0; workload < results->plan->workload_count; workload++) {
        struct bench_sample *sample = bench_result(results, method, workload, 0);
        if (!sample->count)
            continue;
        const json_t *unmet = json_object_get(json_array_get(queues, queue++), "unmet_budgets");
        if (unmet)
            bench_emit(sample, "unmet_budgets", (double)json_array_size(unmet));
    }
    json_decref(report);
}
