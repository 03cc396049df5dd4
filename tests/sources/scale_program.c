/* A program for `gridtune run` on the scripted driver. It knows nothing of gridtune.
 *
 *     scale_program [WORD...]    launches the scale kernel; the words below say how
 *
 * It checks each result, and prints how many launches ran a variant. */
#include "scripts/scale.h"

#include <cudaTypedefs.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(call) ((call) == CUDA_SUCCESS ? (void)0 : fail(#call))

enum { THREADS = 3 };

static char **words;
static CUkernel kernel;
static atomic_int variants, specialised;

static void fail(const char *what)
{
    fprintf(stderr, "failed: %s\n", what);
    exit(70);
}

static bool asks(const char *word)
{
    for (char **each = words; *each; each++)
        if (strcmp(*each, word) == 0)
            return true;
    return false;
}

/* As if the copy that was tuned on had been misleading. */
static double slow_variant_ms(const gridtune_plan *plan)
{
    return ((const scale_kernel *)plan->function)->is_variant ? 1.2 : 1;
}

static const fake_kernel *load_slow(const void *image, const char *symbol)
{
    fake_kernel *loaded = (fake_kernel *)load_scale(image, symbol);
    loaded->time_ms = slow_variant_ms;
    return loaded;
}

/* As the runtime does it: even the function that finds the others is looked up. */
static PFN_cuLaunchKernel_v4000 look_up_launch(void)
{
    PFN_cuGetProcAddress_v12000 get;
    PFN_cuLaunchKernel_v4000 found;
    CHECK(cuGetProcAddress("cuGetProcAddress", (void **)&get, 12000, 0, NULL));
    CHECK(get("cuLaunchKernel", (void **)&found, 12000, 0, NULL));
    return found;
}

static CUresult launch(unsigned items, void **args, CUstream stream)
{
    CUfunction function = (CUfunction)kernel;
    if (asks("function"))
        CHECK(cuKernelGetFunction(&function, kernel));
    unsigned grid = (items + 255) / 256, shared = asks("too-much-shared") ? 100000 : 0;
    CUlaunchAttribute attribute = {.id = asks("cooperative") ? CU_LAUNCH_ATTRIBUTE_COOPERATIVE
                                                             : CU_LAUNCH_ATTRIBUTE_PRIORITY,
                                   .value.cooperative = 1};
    if (asks("ex") || asks("cooperative"))
        return cuLaunchKernelEx(
            &(CUlaunchConfig){grid, 1, 1, 256, 1, 1, shared, stream, &attribute, 1}, function, args,
            NULL);
    return (asks("looked-up") ? look_up_launch() : cuLaunchKernel)(function, grid, 1, 1, 256, 1, 1,
                                                                   shared, stream, args, NULL);
}

static unsigned *allocate(void)
{
    CUdeviceptr address;
    unsigned *data;
    CHECK(cuMemAlloc(&address, SCALE_ITEMS * sizeof *data));
    memcpy((void *)&data, &address, sizeof address);
    return memset(data, 0, SCALE_ITEMS * sizeof *data);
}

static void *work(void *device)
{
    CUcontext context;
    CUstream stream;
    CHECK(cuDevicePrimaryCtxRetain(&context, *(int *)device));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    fake_set_busy(stream, asks("busy"));
    unsigned *in = allocate(), *out = allocate(), items = asks("small") ? 1000 : SCALE_ITEMS;
    for (unsigned round = 0; round < (asks("once") ? 1 : asks("long") ? 600 : 40); round++) {
        unsigned factor = SCALE_FACTOR + (asks("varying") ? round : 0);
        for (unsigned i = 0; i < items; i++)
            in[i] = asks("zeros") || (asks("warm-up") && round < 3) ? 0 : i + round;
        for (unsigned i = 0; asks("done-already") && i < items; i++)
            out[i] = factor * in[i];
        CUresult result = launch(items, (void *[]){&items, &factor, &in, &out}, NULL);
        if (result != CUDA_SUCCESS) {
            printf("error %d\n", result);
            break;
        }
        CHECK(cuStreamSynchronize(NULL));
        for (unsigned i = 0; i < items; i++)
            if (out[i] != factor * in[i] && !asks("unchecked"))
                fail("the result");
        const scale_kernel *ran = fake_last_launch.function;
        variants += ran->is_variant;
        specialised += ran->has_factor;
    }
    return NULL;
}

static void work_in_threads(void)
{
    pthread_t threads[THREADS];
    int device = 0;
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, &device);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    (void)argc;
    words = argv + 1;
    fake.next_address = (uintptr_t)0x200 << 36;
    fake.device_count = asks("devices") ? 2 : 1;
    CHECK(cuInit(0));
    const char *cache = getenv("GRIDTUNE_CACHE");
    if (cache && asks("no-more-cache"))
        unlink(cache);
    long calls_at_start = fake.calls;
    if (asks("slow"))
        fake.load = load_slow;
    static CUlibrary library; /* stays loaded to the end, in a forked child too */
    char *text = strdup(scale_ptx);
    CHECK(cuLibraryLoadData(&library, text, NULL, NULL, 0, NULL, NULL, 0));
    free(text);
    CHECK(cuLibraryGetKernel(&kernel, library, "scale"));
    if (asks("threads"))
        work_in_threads();
    for (int device = 0; device < fake.device_count; device++)
        work(&device);
    if (asks("fork") && fork() == 0)
        exit(0);
    wait(NULL);
    printf("%d variants, %d specialised, %ld stalls\n", variants, specialised, fake.stalls);
    if (asks("count"))
        printf("%ld calls\n", fake.calls - calls_at_start);
    fflush(stdout);
    if (asks("killed"))
        raise(SIGKILL);
    return 0;
}
