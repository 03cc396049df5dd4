/* Opening, registering, releasing, flushing and closing. */
#include "handle/tuner.h"

#include "base/input.h"
#include "derive/serve.h"
#include "engine/online/online.h"
#include "store/store.h"

gridtune_status gridtune_open(const gridtune_options *options, gridtune **tuner)
{
    return gt_tuner_open(options, NULL, tuner);
}

gridtune_status gridtune_register(gridtune *tuner, const gridtune_kernel_desc *desc,
                                  gridtune_kernel **kernel)
{
    GT_TRY(gt_check_given(kernel));
    *kernel = NULL;
    GT_TRY(gt_check_given(tuner));
    gridtune_status status = gt_check_sized(desc, "GRIDTUNE_KERNEL_DESC_INIT");
    if (status == GRIDTUNE_OK) {
        gridtune_kernel_desc whole;
        gt_copy_in(&whole, desc);
        status = gt_kernel_register(tuner, &whole, kernel);
    }
    return gt_logged(&tuner->settings.logger, status);
}

static gridtune_status register_source(gridtune *tuner, const gridtune_kernel_desc *desc,
                                       const gridtune_source *source, gridtune_kernel **kernel)
{
    GT_TRY(gt_check_sized(desc, "GRIDTUNE_KERNEL_DESC_INIT"));
    GT_TRY(gt_check_sized(source, "GRIDTUNE_SOURCE_INIT"));
    gridtune_kernel_desc whole;
    gridtune_source whole_source;
    gt_copy_in(&whole, desc);
    gt_copy_in(&whole_source, source);
    return gt_kernel_register_source(tuner, &whole, &whole_source, kernel);
}

gridtune_status gridtune_register_source(gridtune *tuner, const gridtune_kernel_desc *desc,
                                         const gridtune_source *source, gridtune_kernel **kernel)
{
    GT_TRY(gt_check_given(kernel));
    *kernel = NULL;
    GT_TRY(gt_check_given(tuner));
    return gt_logged(&tuner->settings.logger, register_source(tuner, desc, source, kernel));
}

void gridtune_release(gridtune_kernel *kernel)
{
    if (!kernel || !gt_kernel_unregister(kernel))
        return;
    gt_logged(gt_kernel_logger(kernel), gt_online_flush(kernel));
    gt_online_free(kernel);
    gt_kernel_destroy(kernel);
}

gridtune_status gridtune_flush(gridtune *tuner)
{
    GT_TRY(gt_check_given(tuner));
    gridtune_status status = GRIDTUNE_OK;
    pthread_mutex_lock(&tuner->lock);
    for (size_t i = 0; i < GT_KERNEL_CHAINS; i++) {
        for (gridtune_kernel *kernel = tuner->kernels[i]; kernel; kernel = kernel->next) {
            gridtune_status own = gt_online_flush(kernel);
            status = own == GRIDTUNE_OK ? status : own;
        }
    }
    pthread_mutex_unlock(&tuner->lock);
    gridtune_status stored = gt_store_flush(&tuner->store);
    return stored == GRIDTUNE_OK ? status : stored;
}

/* Only now is it certain that a pin's kernel was misspelt. */
static void warn_of_unused_pins(const gt_settings *settings)
{
    for (const gt_pin_setting *pin = settings->pins; pin; pin = pin->next)
        if (!pin->used)
            gt_log(&settings->logger, GRIDTUNE_LOG_WARNING,
                   "GRIDTUNE_PIN: '%s%s%s' was used for no kernel", pin->kernel ? pin->kernel : "",
                   pin->kernel ? ":" : "", pin->config);
}

void gridtune_close(gridtune *tuner)
{
    if (!tuner)
        return;
    gt_logged(&tuner->settings.logger, gridtune_flush(tuner));
    warn_of_unused_pins(&tuner->settings);
    for (size_t i = 0; i < GT_KERNEL_CHAINS; i++) {
        for (gridtune_kernel *kernel = tuner->kernels[i], *next; kernel; kernel = next) {
            next = kernel->next;
            gt_online_free(kernel);
            gt_kernel_destroy(kernel);
        }
    }
    gt_originals_free(tuner);
    gt_tuner_free(tuner);
}
