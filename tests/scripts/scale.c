#include "scripts/scale.h"

const fake_kernel *stand_in_load(const void *image, const char *symbol)
{
    return load_scale(image, symbol);
}
