#include "trial/contention.h"

#include "gpu/helpers.h"

#include <math.h>

/* A block lasts 3 to 6 us. Even at a low clock, only waiting makes a probe take this long. */
#define LONGEST_IDLE_MS 0.05
#define SLOW 1.3

/* The share of the GPU that the probe asks for. A small neighbour, such as a communication kernel,
 * fits beside it. */
#define FILLED 0.9375

enum { TOP_PRIORITY = -100 }; /* the driver clamps it to the device's range */
enum { CYCLES = 6000, THREADS = 512, SLOW_PROBES_NEEDED = 3, SAMPLES_BETWEEN_PROBES = 12 };

bool gt_contention_wants_probe(gt_contention *contention, size_t samples)
{
    contention->samples_since_probe += samples;
    return contention->probes < SLOW_PROBES_NEEDED || contention->slow_probes > 0 ||
           contention->samples_since_probe >= SAMPLES_BETWEEN_PROBES;
}

cudaError_t gt_contention_launch(const gt_device_limits *device, bool fills, cudaStream_t stream)
{
    unsigned partition = gt_gpu_stream_sm_count(stream), cycles = CYCLES;
    unsigned resident =
        (partition ? partition : device->sm_count) * (device->max_threads_per_sm / THREADS);
    cudaKernel_t kernel;
    cudaError_t error = gt_gpu_find_helper("gridtune_occupy", &kernel);
    if (error != cudaSuccess)
        return error;
    gridtune_plan plan = {.function = kernel,
                          .grid = {fills ? (unsigned)(FILLED * resident) : 1, 1, 1},
                          .block = {THREADS, 1, 1},
                          .args = (void *[]){&cycles}};
    /* The single block goes ahead of other kernels' blocks, and so shows the idle time. */
    cudaLaunchAttribute urgent = {.id = cudaLaunchAttributePriority, .val.priority = TOP_PRIORITY};
    gridtune_call call = {.stream = stream, .attributes = &urgent, .attribute_count = !fills};
    for (int i = 0; i < GT_PROBE_LAUNCHES && error == cudaSuccess; i++)
        error = gt_gpu_launch(&plan, &call);
    return error;
}

void gt_contention_note(gt_contention *contention, double single_ms, double full_ms)
{
    contention->idle_ms =
        fmin(contention->probes ? contention->idle_ms : LONGEST_IDLE_MS, single_ms);
    contention->full_ms[contention->probes++ % GT_PROBES_KEPT] = full_ms;
    contention->samples_since_probe = 0;
    contention->slow_probes = 0;
    for (unsigned i = 0; i < GT_PROBES_KEPT; i++)
        contention->slow_probes += contention->full_ms[i] > SLOW * contention->idle_ms;
    if (contention->slow_probes >= SLOW_PROBES_NEEDED)
        contention->is_found = true;
}
