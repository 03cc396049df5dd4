#include "intercept/real.h"

#include <pthread.h>

gt_real_table gt_real;

static void find(const char *name, int version, bool per_thread, void *slot)
{
    void *address = NULL;
    gt_driver.GetProcAddress(name, &address, version,
                             per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                        : CU_GET_PROC_ADDRESS_LEGACY_STREAM,
                             NULL);
    memcpy(slot, (const void *)&address, sizeof address);
}

static void fill_table(void)
{
#define ONE(name, version, suffix, parameters, arguments)                                          \
    find("cu" #name, version, false, (void *)&gt_real.name##suffix);
#define BOTH(name, version, suffix, parameters, arguments)                                         \
    find("cu" #name, version, false, (void *)&gt_real.name##suffix[0]);                            \
    find("cu" #name, version, true, (void *)&gt_real.name##suffix[1]);
    if (gt_driver_load() != cudaSuccess)
        return;
    GT_HOOKS(ONE)
    GT_UNHOOKED(ONE)
    GT_STREAM_HOOKS(BOTH)
}

void gt_real_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
}
