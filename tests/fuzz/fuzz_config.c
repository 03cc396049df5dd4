/* Any text as a configuration and as GRIDTUNE_PIN. What parses must come back the same from its own
 * text, and must be servable. */
#include "stand_in/stand_in.h"

#include <stdlib.h>
#include <string.h>

static int accept_all(const gridtune_call *call, gridtune_plan *plan)
{
    (void)call, (void)plan;
    return 1;
}

static gridtune_kernel *start(const char *pin, gridtune **tuner)
{
    static const fake_kernel function = {.name = "k", .code = 1};
    static const int depths[] = {-3, 0, 7};
    gridtune_variant variants[] = {gridtune_variant_of("plain", fake_function(&function)),
                                   gridtune_variant_of("fixed", fake_function(&function))};
    variants[0].flags = GRIDTUNE_GRID_STRIDE | GRIDTUNE_Y_SPLIT;
    variants[1].fixed_block[0] = 100;
    gridtune_axis axis = gridtune_axis_of("depth", depths, GT_COUNT(depths));
    gridtune_kernel_desc desc = {.struct_size = sizeof desc,
                                 .name = "k",
                                 .baseline = {.block = {32, 8}},
                                 .variants = variants,
                                 .variant_count = GT_COUNT(variants),
                                 .axes = &axis,
                                 .axis_count = 1,
                                 .prepare = accept_all};
    gridtune_options options = {.struct_size = sizeof options,
                                .cache = GRIDTUNE_NO_CACHE,
                                .tag = strchr(pin, '=') ? NULL : pin,
                                .pin = strchr(pin, '=') ? pin : NULL,
                                .log_level = GRIDTUNE_LOG_NONE};
    gridtune_kernel *kernel = NULL;
    if (gridtune_open(&options, tuner) == GRIDTUNE_OK)
        gridtune_register(*tuner, &desc, &kernel);
    return kernel;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size), written[GRIDTUNE_MAX_CONFIG_TEXT];
    gridtune *tuner;
    gridtune_kernel *kernel = start(text, &tuner);
    gridtune_call call = gridtune_call_2d(1000, 1000, NULL, NULL, 0, NULL);
    gridtune_plan plan = GRIDTUNE_PLAN_INIT;
    if (kernel && gridtune_lookup(kernel, &call, &plan) != GRIDTUNE_OK)
        abort();
    gridtune_config config, again;
    if (gridtune_config_from_text(kernel, text, &config) == GRIDTUNE_OK &&
        (gridtune_config_to_text(kernel, &config, written, sizeof written) != GRIDTUNE_OK ||
         gridtune_config_from_text(kernel, written, &again) != GRIDTUNE_OK ||
         memcmp(&config, &again, sizeof config) != 0))
        abort();
    gridtune_close(tuner);
    free(text);
    return 0;
}
