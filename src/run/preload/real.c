#include "run/preload/real.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

gt_real_table gt_real;

static void *driver;

/* An old form of a function may still be exported when it can no longer be looked up. */
static void find(const char *name, int version, const char *symbol, bool per_thread, void *slot)
{
    void *address = NULL;
    gt_driver.GetProcAddress(name, &address, version,
                             per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                        : CU_GET_PROC_ADDRESS_LEGACY_STREAM,
                             NULL);
    if (!address)
        address = dlsym(driver, symbol);
    memcpy(slot, (const void *)&address, sizeof address);
}

static void fill_table(void)
{
#define ONE(name, version, suffix, parameters, arguments)                                          \
    find("cu" #name, version, "cu" #name #suffix, false, (void *)&gt_real.name##suffix);
#define BOTH(name, version, suffix, parameters, arguments)                                         \
    find("cu" #name, version, "cu" #name #suffix, false, (void *)&gt_real.name##suffix[0]);        \
    find("cu" #name, version, "cu" #name #suffix "_ptsz", true, (void *)&gt_real.name##suffix[1]);
    if (gt_driver_load() != cudaSuccess ||
        !(driver = dlopen(GT_DRIVER_ALIAS, RTLD_NOW | RTLD_NOLOAD)))
        return;
    GT_HOOKS(ONE)
    GT_UNHOOKED(ONE)
    GT_STREAM_HOOKS(BOTH)
}

void gt_real_fill(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
    gt_real.is_filled = true;
}
