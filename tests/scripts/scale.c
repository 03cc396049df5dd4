#include "scripts/scale.h"

__attribute__((constructor)) static void read_settings(void)
{
    const char *khz = getenv("SCALE_MEMORY_KHZ");
    fake.memory_khz = khz ? (int)strtol(khz, NULL, 10) : 0;
    fake.crowding_ms = getenv("SCALE_CROWDED") ? 0.004 : 0;
    fake.noise = getenv("SCALE_NOISY") ? 30 : 0;
    const char *number = getenv("SCALE_FAILING_CALL");
    fake.failing_call = number ? strtol(number, NULL, 10) : 0;
}

const fake_kernel *stand_in_load(const void *image, const char *symbol)
{
    return load_scale(image, symbol);
}
