#include "handle/stored_builds.h"

#include "handle/source.h"
#include "space/axes.h"
#include "store/derived.h"

static gt_code_kind kind_of(uint32_t build)
{
    return build == 0 ? GT_GENERAL : GT_SPECIALISED;
}

static gridtune_status read_build(const gridtune_kernel *kernel, const gt_row *row, uint32_t build,
                                  gt_compiled *stored)
{
    gt_code_kind kind = kind_of(build);
    gt_winner_record winner = {.identity = row->identity, .config = row->config};
    winner.code[kind].hash = row->code[kind];
    void *bytes;
    gridtune_status status =
        gt_store_read_code(&kernel->tuner->store, &winner, kind, &bytes, &stored->size);
    stored->bytes = bytes;
    return status;
}

static gridtune_status load_build(const gridtune_kernel *kernel, const gt_row *row, uint32_t build)
{
    gt_compiled stored = {0};
    if (!kernel->builds->loaded[build])
        GT_TRY(read_build(kernel, row, build, &stored));
    return stored.bytes ? gt_source_adopt(kernel, build, stored) : GRIDTUNE_OK;
}

/* If the fingerprint may have missed a file, only the compiler can tell what has changed. */
static bool must_compile(const gt_source_builds *builds)
{
    return !builds->is_hashed_whole && !builds->code.no_compiler;
}

static gridtune_status compare_build(const gridtune_kernel *kernel, const gt_row *row,
                                     uint32_t build, bool *is_same)
{
    *is_same = false;
    gridtune_status status = gt_source_require(kernel, build);
    if (status != GRIDTUNE_OK)
        return status == GRIDTUNE_ERROR_COMPILE ? GRIDTUNE_OK : status;
    gt_compiled stored, now = kernel->builds->loaded[build]->compiled;
    GT_TRY(read_build(kernel, row, build, &stored));
    *is_same =
        stored.bytes && stored.size == now.size && memcmp(stored.bytes, now.bytes, now.size) == 0;
    free(stored.bytes);
    return GRIDTUNE_OK;
}

gridtune_status gt_kernel_load_build(const gridtune_kernel *kernel, const gt_row *row,
                                     uint32_t build, bool *is_ready)
{
    if (must_compile(kernel->builds)) {
        GT_TRY(compare_build(kernel, row, 0, is_ready));
        return *is_ready && build ? compare_build(kernel, row, build, is_ready) : GRIDTUNE_OK;
    }
    GT_TRY(load_build(kernel, row, build));
    *is_ready = gt_build_is_ready(kernel->builds, build);
    return GRIDTUNE_OK;
}

gridtune_status gt_kernel_open_builds(gridtune_kernel *kernel, const char *name)
{
    gt_cache_query query = {.device = kernel->device->model.name,
                            .device_alias = kernel->device->model.alias,
                            .kernel = name,
                            .kinds = 1U << GT_FROM_SOURCE};
    GT_TRY(gt_rows_read(&kernel->tuner->store, GT_WAIT_IN_LINE, query, &kernel->space.heap,
                        &kernel->rows));
    GT_TRY(gt_source_identify(kernel));
    for (size_t i = 0; i < kernel->rows.count && !must_compile(kernel->builds); i++) {
        const gt_row *row = kernel->rows.items[i];
        if (row->kind == GT_ROW_WINNER &&
            strcmp(row->identity.fingerprint, kernel->builds->fingerprint) == 0)
            GT_TRY(load_build(kernel, row, 0));
    }
    return gt_source_require(kernel, 0);
}

gridtune_status gt_kernel_put_with_builds(const gridtune_kernel *kernel,
                                          const gt_winner_record *winner, bool always)
{
    gridtune_config config;
    GT_TRY(gt_config_read(&kernel->space, winner->config, &config));
    gt_winner_record with_code = *winner;
    const uint32_t builds[] = {0, config.variant};
    for (size_t i = 0; i < GT_COUNT(builds); i++) {
        gt_compiled compiled = kernel->builds->loaded[builds[i]]->compiled;
        with_code.code[kind_of(builds[i])] =
            (gt_stored_code){.bytes = compiled.bytes, .size = compiled.size};
    }
    return gt_store_put_with_code(&kernel->tuner->store, &with_code, always);
}
