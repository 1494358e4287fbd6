/* Graphs. Only a capture makes one, so it never changes afterwards. */
#include "tools/simgpu/cuda/driver.h"

#include <stdlib.h>

struct node {
    struct cuda_operation operation;
    bool only_joins;
    size_t after[2]; /* Earlier nodes. */
};

struct CUgraph_st {
    struct cuda_handle handle;
    struct node *nodes;
    size_t count;
};

struct CUgraphExec_st {
    struct cuda_handle handle;
    CUgraph graph;
    cl_event last_launch; /* Launches of one executable graph never overlap. */
};

static void clean_up_graph(void *object)
{
    CUgraph graph = object;
    for (size_t i = 0; i < graph->count; i++) {
        sim_drop(graph->nodes[i].operation.records);
        sim_drop(graph->nodes[i].operation.awaits);
    }
    free(graph->nodes);
}

CUgraph cuda_create_graph(void)
{
    return cuda_create_handle(SIM_CUDA_GRAPH, sizeof(struct CUgraph_st), NULL, clean_up_graph);
}

size_t cuda_add_node(CUgraph graph, const struct cuda_operation *operation, size_t after,
                     size_t also_after)
{
    graph->nodes = reallocarray(graph->nodes, graph->count + 1, sizeof *graph->nodes);
    if (!graph->nodes)
        sim_abort("out of memory");
    struct node *node = &graph->nodes[graph->count];
    *node = (struct node){.only_joins = !operation, .after = {after, also_after}};
    if (operation)
        node->operation = *operation;
    node->operation.staged_size = 0; /* A graph reads the host's memory at each launch. */
    sim_hold(node->operation.records);
    sim_hold(node->operation.awaits);
    return graph->count++;
}

bool cuda_all_nodes_lead_to(CUgraph graph, size_t last)
{
    bool *leads = sim_allocate(graph->count + 1);
    bool all = true;
    for (size_t i = graph->count; i-- > 0;) {
        const struct node *node = &graph->nodes[i];
        leads[i] |= i == last;
        all &= leads[i] || node->only_joins;
        for (size_t j = 0; j < SIM_COUNT(node->after); j++)
            if (node->after[j] != CUDA_NO_NODE)
                leads[node->after[j]] |= leads[i];
    }
    free(leads);
    return all;
}

void cuda_launch_nodes(CUgraphExec exec, cl_command_queue queue, struct cuda_work *work)
{
    static const struct cuda_operation nothing;
    cuda_add_work(work, exec->last_launch);
    cl_event start = cuda_add_command(queue, &nothing, work);
    struct cuda_work launched = {0};
    for (size_t i = 0; i < exec->graph->count; i++) {
        const struct node *node = &exec->graph->nodes[i];
        struct cuda_work after = {0};
        for (size_t j = 0; j < SIM_COUNT(node->after); j++)
            cuda_add_work(&after, node->after[j] < i ? launched.commands[node->after[j]] : start);
        cuda_add_work(&launched, cuda_add_command(queue, &node->operation, &after));
        cuda_free_work(&after);
    }
    cuda_add_work(&launched, start);
    cuda_replace(&exec->last_launch, cuda_add_command(queue, &nothing, &launched));
    cuda_free_work(&launched);
    cuda_add_work(work, exec->last_launch);
}

static void clean_up_exec(void *object)
{
    sim_drop(((CUgraphExec)object)->graph);
    sim_drop(((CUgraphExec)object)->last_launch);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph,
                                     SIM_IGNORED unsigned long long flags)
{
    struct cuda_timeline *timeline = NULL;
    CUDA_CALL;
    TRY(cuda_current(&timeline));
    CHECK_VALUE(exec && graph);
    TRY(cuda_check_handle(graph, SIM_CUDA_GRAPH));
    *exec = cuda_create_handle(SIM_CUDA_GRAPH_EXEC, sizeof **exec, NULL, clean_up_exec);
    (*exec)->graph = graph;
    sim_hold(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream)
{
    CUDA_CALL;
    CHECK_VALUE(exec);
    TRY(cuda_check_handle(exec, SIM_CUDA_GRAPH_EXEC));
    TRY(cuda_resolve(&stream));
    return cuda_submit(stream, &(struct cuda_operation){.launches = exec}, false);
}

static CUresult destroy(void *handle, enum sim_kind kind)
{
    CUDA_CALL;
    CHECK_VALUE(handle);
    TRY(cuda_check_handle(handle, kind));
    cuda_destroy_handle(handle);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    return destroy(graph, SIM_CUDA_GRAPH);
}

CUresult cuGraphExecDestroy(CUgraphExec exec)
{
    return destroy(exec, SIM_CUDA_GRAPH_EXEC);
}
