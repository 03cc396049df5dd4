/* Serves derived variants in place of a kernel's launches. Launches read all this with no lock, so
 * entries and winners are only ever added, and live until the tuner closes. */
#ifndef GT_DERIVE_SERVE_H
#define GT_DERIVE_SERVE_H

#include "binary/code.h"
#include "capture/varying.h"
#include "derive/policy.h"
#include "gpu/launch.h"
#include "handle/kernel.h"
#include "ptx/contract.h"
#include "store/derived.h"

/* Blocks and size buckets of one kernel. Further ones are launched as they are. */
#define GT_MAX_DERIVED_ENTRIES 64

/* The flags of a descriptor that also say how its variants are timed and compared. */
#define GT_TRIAL_FLAGS                                                                             \
    (GRIDTUNE_REPEATABLE | GRIDTUNE_BITWISE | GRIDTUNE_COLD_L2 | GRIDTUNE_WARM_L2)

typedef struct gt_addresses {
    uint64_t context; /* a device reset moves the variables */
    uint64_t values[];
} gt_addresses;

typedef struct gt_loaded_variant {
    gt_shape shape;
    _Atomic(const gt_addresses *) addresses;
    gt_contract contract;
    gt_space space;
} gt_loaded_variant;

typedef struct gt_derived_winner {
    gt_loaded_variant *variants[GT_CODE_KINDS]; /* NULL where the original runs */
    uint32_t parameter_count;                   /* of those */
    struct gt_derived_winner *older;
    gt_contents record; /* one winner */
    gt_varying varying;
} gt_derived_winner;

#define GT_UNTIL_MISMATCHES (-1)
#define GT_FOR_EVER INT64_MAX

/* The launches of a kernel with one block, in one size bucket. */
typedef struct gt_derived_entry {
    struct gt_derived_entry *next;
    struct gt_original *original;
    uint32_t block[3];
    uint64_t buckets;
    _Atomic(gt_derived_winner *) winner; /* NULL until one is known */

    /* Since the winner was set. A lost update does no harm. */
    _Atomic uint64_t mismatches;      /* launches that its constants did not suit */
    _Atomic uint64_t changed_scalars; /* a bit for each of those constants */
    atomic_bool changed_grid;

    /* Before the next tune: a number of launches, or one of the two values above. */
    _Atomic int64_t launches_to_wait;
    unsigned tunes, failures;
} gt_derived_entry;

/* A kernel of the program's, on one device. */
typedef struct gt_original {
    struct gt_original *next;
    const void *handle; /* by which it is found */
    const gt_device *device;
    _Atomic(gt_derived_entry *) entries;

    gridtune *tuner;
    cudaKernel_t kernel;
    const void *host; /* its host function, or NULL and its `image` */
    gt_span image;
    const char *symbol;
    uint64_t context; /* unless 0, it is only ever used with this context current */
    const gt_preloaded
        *preloaded;         /* unless NULL, its winners come from here, not from the caches */
    gt_identity identity;   /* without a space */
    atomic_bool is_refused; /* its code cannot be read */

    pthread_mutex_t lock; /* for all that follows, and for adding an entry or a winner */
    gt_heap heap;
    gt_contents stored;
    size_t entry_count;
    gt_derived_winner *winners;
} gt_original;

/* Sets the identity of a kernel's derived winners, but for the space. */
gridtune_status gt_derived_identity(gt_heap *heap, const gridtune *tuner, const gt_device *device,
                                    const char *symbol, uint64_t fingerprint,
                                    gt_identity *identity);

typedef struct gt_derived_space {
    char text[64];
} gt_derived_space;

/* The rest of that identity. */
gt_derived_space gt_derived_space_of(const uint32_t block[3]);

/* On the current device. Of `given`, it takes the handle, the kernel, any symbol, context and
 * preloaded, and the host function or else the image, all of which must outlive the tuner. A kernel
 * whose code cannot be read is refused. */
gridtune_status gt_original_add(gridtune *tuner, const gt_original *given, gt_original **original);

/* NULL if none has been added for the current device. */
gt_original *gt_original_find(gridtune *tuner, const void *handle);

gridtune_status gt_original_describe(const gt_original *original, gt_heap *heap, gt_code *code);

void gt_originals_free(gridtune *tuner);

/* Loads the stored winner at the first such launch. NULL if the kernel is refused, or past the
 * limit. */
gt_derived_entry *gt_derived_entry_of(gt_original *original, const gt_launch *launch);

/* As above, but NULL where that would have to load a variant, which can wait for the device. It
 * then points `*unloaded` into `stored`. */
gt_derived_entry *gt_derived_entry_if_loaded(gt_original *original, const gt_launch *launch,
                                             const gt_winner_record **unloaded);

/* Equal for the launches that share an entry, if they have the same block. */
uint64_t gt_derived_buckets(const uint32_t grid[3], const uint32_t block[3]);

/* The winner among `stored` for such a launch, or NULL. */
const gt_winner_record *gt_derived_winner_in(const gt_contents *stored, const uint32_t block[3],
                                             uint64_t buckets);

/* Adds what the entry's winner knew to vary, and what has not suited it since. */
void gt_derived_add_varying(const gt_derived_entry *entry, const gt_code_parameter *parameters,
                            size_t parameter_count, gt_varying *varying);

/* Reads the caches again, as another process may have tuned the entry. */
gridtune_status gt_derived_reread(gt_derived_entry *entry);

/* Serves the winner from now on. Code that the record lacks is read from the caches. */
gridtune_status gt_derived_adopt(gt_derived_entry *entry, const gt_winner_record *record);

typedef struct gt_derived_plan {
    gridtune_plan plan;
    bool overlaps; /* it may be launched as in gpu/overlap.h */
    void *args[GT_MAX_DERIVED_PARAMETERS + 2];
} gt_derived_plan;

/* Whether a variant can stand for the launch, which must outlive the plan. */
bool gt_derived_plan_of(gt_derived_entry *entry, const gt_launch *launch, gt_derived_plan *plan);

/* A launch with attributes of its own does not overlap. */
cudaError_t gt_derived_launch_plan(const gt_derived_plan *derived, cudaStream_t stream,
                                   const cudaLaunchAttribute *attributes, size_t attribute_count);

/* Whether a variant has been launched. If not, nothing has. */
bool gt_derived_launch(gt_derived_entry *entry, const gt_launch *launch);

#endif
