#include "run/preload/launch.h"

#include "run/preload/captures.h"
#include "run/preload/process.h"
#include "run/preload/streams.h"

static _Thread_local int reasons_to_ignore;
static atomic_bool has_ignored; /* spares other programs the look at thread-local storage */

void gridtune_run_ignore(int change)
{
    has_ignored = true;
    reasons_to_ignore += change;
}

static bool is_ignored(void)
{
    return has_ignored && reasons_to_ignore;
}

void gt_load_wanted(bool is_chance)
{
    if (gt_code_is_wanted() && !is_ignored())
        gt_load_if_idle(&gt_process.surroundings.watch, NULL, is_chance);
}

static CUresult pass_on(const gt_program_launch *given)
{
    bool begun = gt_work_begin();
    CUresult result = given->pass_on(given);
    gt_work_end(begun);
    return result;
}

const char *gt_attribute_obstacle(const CUlaunchAttribute *attribute)
{
    const CUlaunchAttributeValue *value = &attribute->value;
    switch (attribute->id) {
    case CU_LAUNCH_ATTRIBUTE_IGNORE:
    case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
    case CU_LAUNCH_ATTRIBUTE_PRIORITY:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP:
    case CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN:
        return NULL;
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        return value->cooperative ? "is launched cooperatively" : NULL;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        return value->clusterDim.x ? "is launched in clusters" : NULL;
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
        return value->programmaticStreamSerializationAllowed
                   ? "is launched to overlap the kernel before it"
                   : NULL;
    default:
        return "is launched with an attribute that variants cannot take";
    }
}

/* Outside graphs, a variant that keeps the launch as it is can take these too. */
static bool note_demand(const CUlaunchAttribute *attribute, gt_launch_attributes *noted)
{
    if (attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
        noted->is_cooperative = 1;
    else if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
        memcpy(noted->cluster, &attribute->value.clusterDim, sizeof noted->cluster);
    else if (attribute->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
        noted->demands |= GT_OWN_OVERLAP;
    else
        return false;
    noted->demands |= GT_SAME_LAUNCH;
    return true;
}

/* A launch with its arguments unpacked, and its attributes read. */
typedef struct understood {
    const gt_launch *launch; /* the given one, or `unpacked` */
    const char *obstacle;    /* NULL if a variant may stand for it */
    size_t packed_bytes;
    gt_launch unpacked;
    gt_launch_attributes attributes;
    void *args[GT_MAX_DERIVED_PARAMETERS];
} understood;

static void read_attributes(const gt_program_launch *given, understood *result)
{
    result->attributes = (gt_launch_attributes){0};
    for (size_t i = 0; i < given->attribute_count; i++) {
        const char *obstacle = gt_attribute_obstacle(&given->attributes[i]);
        if (obstacle && !note_demand(&given->attributes[i], &result->attributes))
            result->obstacle = obstacle;
    }
    if (!result->attributes.demands)
        return;
    result->unpacked = given->launch;
    result->unpacked.attributes = &result->attributes;
    result->launch = &result->unpacked;
}

static void understand(const gt_seen_kernel *kernel, const gt_program_launch *given,
                       understood *result)
{
    result->launch = &given->launch;
    result->obstacle = kernel->original ? NULL : kernel->obstacle;
    result->packed_bytes = 0;
    if (given->attribute_count && !result->obstacle)
        read_attributes(given, result);
    if (!result->obstacle && gt_streams_may_be_green() && gt_gpu_is_green(given->launch.stream))
        result->obstacle = "is launched in a green context";
    if (result->obstacle)
        return;
    if (given->extra && !given->launch.args) {
        result->packed_bytes = gt_unpack_arguments(kernel, given->extra, result->args);
        result->unpacked = *result->launch;
        result->unpacked.args = result->args;
        result->launch = &result->unpacked;
    }
    if (given->extra ? !result->packed_bytes : !given->launch.args && kernel->parameter_count)
        result->obstacle = "is given its arguments in a way that is not understood";
}

/* A size that the driver would refuse must still be refused. */
static bool plan(const gt_seen_kernel *kernel, gt_derived_entry *entry, const understood *launch,
                 gt_derived_plan *derived)
{
    return entry && (!launch->packed_bytes || launch->packed_bytes == kernel->packed_bytes) &&
           gt_seen_plan(kernel, entry, launch->launch, derived);
}

/* If the variant is refused, the original gives the program the error that it would have had. */
static CUresult launch_either(gt_seen_kernel *kernel, const gt_program_launch *given,
                              const understood *launch, const gt_derived_plan *derived,
                              bool *use_variant)
{
    bool begun = *use_variant && gt_work_begin();
    *use_variant =
        *use_variant && gt_derived_launch_plan(derived, given->launch.stream,
                                               (const cudaLaunchAttribute *)given->attributes,
                                               given->attribute_count) == cudaSuccess;
    gt_work_end(begun);
    if (*use_variant)
        return CUDA_SUCCESS;
    CUresult result = pass_on(given);
    if (result == CUDA_SUCCESS && launch->packed_bytes)
        kernel->packed_bytes = launch->packed_bytes;
    return result;
}

static void watch(gt_watched *watched, const understood *launch, const gt_derived_entry *entry,
                  bool is_suited)
{
    if (pthread_mutex_trylock(&watched->lock) != 0)
        return;
    if (launch->obstacle && !watched->row->reason[0])
        gt_watched_set_reason(watched, launch->obstacle);
    if (is_suited)
        watched->row->served_tuned_at = entry->winner->record.winners->tuned_at;
    gt_capture_if_due(watched, entry, launch->launch);
    pthread_mutex_unlock(&watched->lock);
}

static CUresult launch_known(gt_seen_kernel *kernel, const gt_program_launch *given)
{
    understood launch;
    understand(kernel, given, &launch);
    gt_derived_entry *entry = launch.obstacle ? NULL : gt_seen_entry(kernel, launch.launch, false);
    gt_watched *watched =
        gt_process.profile->has_rows ? gt_watched_of(kernel, launch.launch) : NULL;
    gt_derived_plan derived;
    bool is_suited = plan(kernel, entry, &launch, &derived), use_variant = is_suited;
    if (watched)
        watch(watched, &launch, entry, is_suited);
    gt_check *check = watched ? &watched->check : is_suited ? &entry->check : NULL;
    bool is_timed = check && gt_check_is_due(check) &&
                    gt_check_begin(check, entry, launch.launch, &use_variant);
    CUresult result = launch_either(kernel, given, &launch, &derived, &use_variant);
    if (is_timed)
        gt_check_end(check, given->launch.stream, result == CUDA_SUCCESS, use_variant);
    if (watched && result == CUDA_SUCCESS)
        gt_watched_count(watched, is_suited, use_variant);
    return result;
}

static CUresult launch_unknown(const gt_program_launch *given)
{
    CUresult result = pass_on(given);
    if (result != CUDA_SUCCESS || !gt_process.profile->has_rows ||
        gt_stream_is_captured(given->launch.stream))
        return result;
    gt_seen_kernel *kernel = gt_seen_kernel_adopt(given->handle);
    gt_watched *watched = kernel ? gt_watched_of(kernel, &given->launch) : NULL;
    if (watched)
        gt_watched_count(watched, false, false);
    return result;
}

CUresult gt_intercept_launch(const gt_program_launch *given)
{
    if (is_ignored())
        return pass_on(given);
    gt_seen_kernel *kernel = gt_seen_kernel_of(given->handle);
    if (!kernel || !kernel->original)
        gt_load_wanted(false);
    if (!kernel)
        return launch_unknown(given);
    /* A graph holds the original, and gets its variants when it is instantiated. */
    return gt_stream_is_captured(given->launch.stream) ? pass_on(given)
                                                       : launch_known(kernel, given);
}
