#include "run/preload/graphs.h"

#include "run/preload/captures.h"
#include "run/preload/launch.h"
#include "run/preload/process.h"
#include "run/preload/streams.h"

#include <stdlib.h>

/* Attributes that are newer than CUDA 12.2's headers, with room for some that are still to come. */
enum { FIRST_NEWER_ATTRIBUTE = 11, CARVEOUT_ATTRIBUTE = 14, ATTRIBUTES_END = 32 };

typedef struct kernel_node {
    CUgraphNode handle;
    CUDA_KERNEL_NODE_PARAMS original; /* with a copy of the arguments */
    gt_launch launch;
    gt_derived_entry *entry;
    gt_watched *watched;
    bool is_served;
} kernel_node;

struct gt_seen_graph {
    gt_seen_graph *next;
    CUgraphExec executable;
    uint64_t context;
    gt_heap heap;
    kernel_node *nodes;
    size_t count;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static gt_seen_graph *graphs; /* only while launches are counted */

/* A bit for the hash of each node. A collision only keeps a variant out of a graph. */
enum { QUERIED_BITS = 1 << 20 };
static atomic_uchar queried[QUERIED_BITS / 8];

static size_t bit_of(CUgraphNode node)
{
    return ((uintptr_t)node * GT_GOLDEN_RATIO >> 32) % QUERIED_BITS;
}

void gt_graph_note_query(CUgraphNode node)
{
    queried[bit_of(node) / 8] |= 1U << bit_of(node) % 8;
}

/* Giving a node another function would move it out of its green context, and for good. */
static bool is_in_current_context(const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    CUcontext current = NULL;
    gt_driver.CtxGetCurrent(&current);
    if (!parameters->ctx)
        return !gt_streams_may_be_green();
    return parameters->ctx == current && !gt_gpu_is_green(NULL);
}

static bool may_hinder(int attribute)
{
    return attribute == CU_LAUNCH_ATTRIBUTE_COOPERATIVE ||
           attribute == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION ||
           (attribute >= FIRST_NEWER_ATTRIBUTE && attribute != CARVEOUT_ATTRIBUTE);
}

static const char *node_obstacle(const kernel_node *node)
{
    if (queried[bit_of(node->handle) / 8] >> bit_of(node->handle) % 8 & 1)
        return "the program reads its graph node's parameters";
    if (!is_in_current_context(&node->original))
        return "its graph node runs in a green context, or in another one";
    for (int id = 0; id < ATTRIBUTES_END; id++) {
        CUlaunchAttribute attribute = {.id = (CUlaunchAttributeID)id};
        /* Each of these starts with an int that is 0 unless it is set. */
        if (may_hinder(id) &&
            gt_real.GraphKernelNodeGetAttribute(node->handle, attribute.id, &attribute.value) ==
                CUDA_SUCCESS &&
            attribute.value.cooperative)
            return gt_attribute_obstacle(&attribute);
    }
    return NULL;
}

/* NULL unless the node runs in the current context. */
static gt_seen_kernel *kernel_of(const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    gt_seen_kernel *kernel = parameters->func ? gt_seen_kernel_of(parameters->func) : NULL;
    CUfunction here;
    if (kernel || !parameters->kern ||
        gt_driver.KernelGetFunction(&here, parameters->kern) != CUDA_SUCCESS ||
        here != parameters->func)
        return kernel;
    return gt_seen_kernel_of(parameters->kern);
}

static bool copy_arguments(gt_heap *heap, const gt_seen_kernel *kernel, kernel_node *node)
{
    CUDA_KERNEL_NODE_PARAMS *original = &node->original;
    void **args = gt_heap_array(heap, kernel->parameter_count + 1, sizeof *args);
    if (!args || original->extra || (!original->kernelParams && kernel->parameter_count))
        return false;
    for (size_t i = 0; i < kernel->parameter_count; i++)
        if (!(args[i] =
                  gt_heap_copy(heap, original->kernelParams[i], kernel->parameters[i].size, 1)))
            return false;
    original->kernelParams = node->launch.args = args;
    return true;
}

static bool put_variant(const kernel_node *node, const gridtune_plan *plan)
{
    CUDA_KERNEL_NODE_PARAMS variant = {.func = (CUfunction)plan->function,
                                       .gridDimX = plan->grid.x,
                                       .gridDimY = plan->grid.y,
                                       .gridDimZ = plan->grid.z,
                                       .blockDimX = plan->block.x,
                                       .blockDimY = plan->block.y,
                                       .blockDimZ = plan->block.z,
                                       .sharedMemBytes = (unsigned)plan->shared_bytes,
                                       .kernelParams = plan->args};
    return gt_real.GraphKernelNodeSetParams(node->handle, &variant) == CUDA_SUCCESS;
}

static void add_node(gt_seen_graph *seen, CUgraphNode handle, const char *obstacle)
{
    kernel_node *node = &seen->nodes[seen->count];
    CUgraphNodeType type;
    *node = (kernel_node){.handle = handle};
    const CUDA_KERNEL_NODE_PARAMS *given = &node->original;
    if (gt_real.GraphNodeGetType(handle, &type) != CUDA_SUCCESS ||
        type != CU_GRAPH_NODE_TYPE_KERNEL ||
        gt_real.GraphKernelNodeGetParams_v2(handle, &node->original) != CUDA_SUCCESS)
        return;
    gt_seen_kernel *kernel = kernel_of(given);
    if (!kernel)
        return;
    seen->count++;
    node->launch = (gt_launch){.grid = {given->gridDimX, given->gridDimY, given->gridDimZ},
                               .block = {given->blockDimX, given->blockDimY, given->blockDimZ},
                               .shared_bytes = given->sharedMemBytes};
    node->watched = gt_process.profile->has_rows ? gt_watched_of(kernel, &node->launch) : NULL;
    if (!kernel->original)
        return;
    obstacle = obstacle ? obstacle : node_obstacle(node);
    if (!obstacle && !copy_arguments(&seen->heap, kernel, node))
        obstacle = "its graph node has packed arguments";
    if (obstacle && node->watched)
        gt_watched_set_reason(node->watched, obstacle);
    node->entry = obstacle ? NULL : gt_seen_entry(kernel, &node->launch, true);
    gt_derived_plan derived;
    node->is_served = gt_seen_plan(kernel, node->entry, &node->launch, &derived) &&
                      !derived.copies && put_variant(node, &derived.plan);
}

gt_seen_graph *gt_graph_substitute(CUgraph graph, uint64_t flags)
{
    size_t count = 0;
    uint64_t context = gt_process.profile ? gt_gpu_context_id() : 0;
    if (!context || !graph || gt_real.GraphGetNodes(graph, NULL, &count) != CUDA_SUCCESS)
        return NULL;
    gt_seen_graph *seen = calloc(1, sizeof *seen);
    if (!seen)
        return NULL;
    seen->context = context;
    gt_load_wanted(true);
    CUgraphNode *handles = gt_heap_array(&seen->heap, count, sizeof(CUgraphNode));
    seen->nodes = gt_heap_array(&seen->heap, count, sizeof *seen->nodes);
    if (!handles || !seen->nodes || gt_real.GraphGetNodes(graph, handles, &count) != CUDA_SUCCESS)
        return seen;
    for (size_t i = 0; i < count; i++)
        add_node(seen, handles[i],
                 flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH
                     ? "its graph can be launched from the device"
                     : NULL);
    return seen;
}

static void destroy(gt_seen_graph *seen)
{
    gt_heap_free(&seen->heap);
    free(seen);
}

void gt_graph_restore(gt_seen_graph *seen, CUgraphExec executable)
{
    if (!seen)
        return;
    for (size_t i = 0; i < seen->count; i++)
        if (seen->nodes[i].is_served)
            gt_real.GraphKernelNodeSetParams(seen->nodes[i].handle, &seen->nodes[i].original);
    if (!executable || !gt_process.profile->has_rows) {
        destroy(seen);
        return;
    }
    seen->executable = executable;
    pthread_mutex_lock(&lock);
    seen->next = graphs;
    graphs = seen;
    pthread_mutex_unlock(&lock);
}

static gt_seen_graph *find(CUgraphExec executable, bool removes)
{
    if (!gt_process.profile || !gt_process.profile->has_rows)
        return NULL;
    pthread_mutex_lock(&lock);
    gt_seen_graph **link = &graphs;
    while (*link && (*link)->executable != executable)
        link = &(*link)->next;
    gt_seen_graph *seen = *link;
    if (seen && removes)
        *link = seen->next;
    pthread_mutex_unlock(&lock);
    return seen;
}

static void watch_node(const kernel_node *node, cudaStream_t stream)
{
    gt_watched *watched = node->watched;
    if (!node->entry || watched->kernel->function->module->is_unloaded ||
        pthread_mutex_trylock(&watched->lock) != 0)
        return;
    gt_launch launch = node->launch;
    launch.stream = stream;
    gt_capture_if_due(watched, node->entry, &launch);
    pthread_mutex_unlock(&watched->lock);
}

void gt_graph_note_launch(CUgraphExec executable, cudaStream_t stream)
{
    const gt_seen_graph *seen = find(executable, false);
    if (!seen || seen->context != gt_gpu_context_id() || gt_stream_is_captured(stream))
        return;
    for (const kernel_node *node = seen->nodes; node < seen->nodes + seen->count; node++) {
        if (!node->watched)
            continue;
        watch_node(node, stream);
        gt_watched_count(node->watched, node->is_served, node->is_served);
        node->watched->row->graph_launches++;
    }
}

void gt_graph_note_update(CUgraphExec executable, CUgraphNode node)
{
    gt_seen_graph *seen = find(executable, false);
    for (size_t i = 0; seen && i < seen->count; i++) {
        kernel_node *updated = &seen->nodes[i];
        if (node && updated->handle != node)
            continue;
        if (updated->entry && updated->watched)
            gt_watched_set_reason(updated->watched, "the program updates its graph node");
        updated->is_served = false;
        updated->entry = NULL;
    }
}

void gt_graph_forget(CUgraphExec executable)
{
    gt_seen_graph *seen = find(executable, true);
    if (seen)
        destroy(seen);
}
