/* Graphs of at most one kernel node, which has the graph's own address. An executable is a copy. */
#include "stand_in/driver/kernels.h"

#include <stdio.h>

typedef struct graph {
    long number;
    CUDA_KERNEL_NODE_PARAMS node;
    uint64_t values[FAKE_MAX_PARAMETERS];
    void *args[FAKE_MAX_PARAMETERS];
} graph;

long count_graph(void)
{
    static atomic_long made;
    return tally(&made, 1);
}

CUresult cuGraphCreate(CUgraph *created, unsigned flags)
{
    (void)flags;
    TRY(enter());
    graph *made = zeroed(sizeof *made);
    made->number = count_graph();
    *created = (CUgraph)made;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph handle)
{
    free(handle);
    return CUDA_SUCCESS;
}

CUresult cuGraphDebugDotPrint(CUgraph handle, const char *path, unsigned flags)
{
    (void)flags;
    FILE *file = fopen(path, "we");
    if (!file)
        return CUDA_ERROR_OPERATING_SYSTEM;
    fprintf(file, "digraph dot {\nsubgraph {\nlabel=\"graph_%ld\"\n}\n}\n",
            ((graph *)handle)->number);
    fclose(file);
    return CUDA_SUCCESS;
}

/* As in the real driver, giving a function moves the node to the current context. */
CUresult cuGraphKernelNodeSetParams(CUgraphNode handle, const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    graph *own = (graph *)handle;
    own->node = *parameters;
    own->node.ctx = parameters->func ? current_context() : parameters->ctx;
    if (!parameters->func)
        TRY(cuKernelGetFunction(&own->node.func, parameters->kern));
    const size_t *sizes = kernel_of(own->node.func)->parameters;
    for (size_t i = 0; i < FAKE_MAX_PARAMETERS && sizes[i]; i++)
        own->args[i] = memmove(&own->values[i], parameters->kernelParams[i], sizes[i]);
    own->node.kernelParams = own->args;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph handle, const CUgraphNode *after,
                              size_t count, const CUDA_KERNEL_NODE_PARAMS *parameters)
{
    (void)after, (void)count;
    return cuGraphKernelNodeSetParams(*node = (CUgraphNode)handle, parameters);
}

CUresult cuGraphGetNodes(CUgraph handle, CUgraphNode *nodes, size_t *count)
{
    *count = ((graph *)handle)->node.func != NULL;
    if (nodes && *count)
        *nodes = (CUgraphNode)handle;
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type)
{
    (void)node;
    *type = CU_GRAPH_NODE_TYPE_KERNEL;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *parameters)
{
    *parameters = ((graph *)node)->node;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetAttribute(CUgraphNode node, CUkernelNodeAttrID which,
                                       CUkernelNodeAttrValue *value)
{
    (void)node;
    *value = (CUkernelNodeAttrValue){.cooperative = which && (int)which == fake.node_attribute};
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph handle,
                                     unsigned long long flags)
{
    (void)flags;
    *executable = zeroed(sizeof(graph));
    return cuGraphKernelNodeSetParams((CUgraphNode)*executable, &((graph *)handle)->node);
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    return cuGraphDestroy((CUgraph)executable);
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    const CUDA_KERNEL_NODE_PARAMS *node = &((graph *)executable)->node;
    return cuLaunchKernel(node->func, node->gridDimX, node->gridDimY, node->gridDimZ,
                          node->blockDimX, node->blockDimY, node->blockDimZ, node->sharedMemBytes,
                          stream, node->kernelParams, NULL);
}

/* Older headers lack the next two and their struct, so they take a kernel node's. */
CUresult get_node(CUgraphNode node,
                  CUDA_KERNEL_NODE_PARAMS *parameters) __asm__("cuGraphNodeGetParams");
CUresult get_node(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *parameters)
{
    return cuGraphKernelNodeGetParams(node, parameters);
}

CUresult set_node(CUgraphExec executable, CUgraphNode node,
                  CUDA_KERNEL_NODE_PARAMS *parameters) __asm__("cuGraphExecNodeSetParams");
CUresult set_node(CUgraphExec executable, CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *parameters)
{
    (void)node;
    return cuGraphKernelNodeSetParams((CUgraphNode)executable, parameters);
}
