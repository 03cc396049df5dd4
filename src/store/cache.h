/* The store of winners, trials, faults and code. Each function is one transaction. Failures are
 * GRIDTUNE_ERROR_CACHE or _NO_MEMORY, with a message that names the file. Reading never creates a
 * cache or changes its contents, and a missing file reads as empty. */
#ifndef GT_STORE_CACHE_H
#define GT_STORE_CACHE_H

#include "base/heap.h"

#include <gridtune.h>
#include <stdbool.h>

#define GT_CACHE_VERSION 2
#define GT_MAX_CODE_BYTES (64 << 20)

/* A kernel on a device. No string is NULL. */
typedef struct gt_identity {
    const char *device;      /* "NVIDIA H100 80GB HBM3, sm_90, 132 SMs, 79 GiB" */
    const char *kernel;      /* desc.name, or the symbol of a derived winner */
    const char *fingerprint; /* 16 hex digits, or "version:" and desc.version */
    const char *space;       /* the declared space, as canonical text */
    const char *tag;         /* "" for none */
} gt_identity;

typedef enum gt_winner_kind { GT_DECLARED, GT_FROM_SOURCE, GT_DERIVED } gt_winner_kind;

#define GT_SOURCE_FINGERPRINT "source:" /* how that of a kernel from source starts */

typedef enum gt_winner_state { GT_FINAL, GT_UNFINISHED, GT_NOISY } gt_winner_state;

typedef enum gt_trial_outcome {
    GT_TRIAL_MEASURED,
    GT_TRIAL_ILLEGAL, /* refused before any launch */
    GT_TRIAL_LAUNCH_FAILED,
    GT_TRIAL_WRONG,
    GT_TRIAL_FAULTED,
    GT_TRIAL_COMPILE_FAILED,
    GT_TRIAL_TIMED_OUT
} gt_trial_outcome;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): in the order of its layout */
typedef struct gt_trial_record {
    const char *config; /* "name=value,...", as all configurations here */
    gt_trial_outcome outcome;
    const char *reason; /* "" if measured */
    double time_ms;     /* 0 if it has none */
    double spread;
    unsigned samples;
    unsigned registers;
    uint64_t local_bytes;
    double occupancy;
    bool compared; /* its output was compared with the baseline's */
} gt_trial_record;

/* A derived winner has one variant with the constant arguments compiled in, and one without. For a
 * kernel from source, the general one is the baseline's build, and the other is the winner's. */
typedef enum gt_code_kind { GT_SPECIALISED, GT_GENERAL, GT_CODE_KINDS } gt_code_kind;

typedef struct gt_stored_code {
    const char *hash;     /* from gt_hash_code; "" if there is no such variant */
    const char *contract; /* of a derived variant, as text that the cache does not read */
    const void *bytes;    /* NULL if they were not read */
    size_t size;
} gt_stored_code;

/* Of one launch after the L2 cache was evicted. Zeros if that was not timed. */
typedef struct gt_cold_times {
    double winner_ms, baseline_ms;
} gt_cold_times;

/* 0 if it is unknown. */
static inline double gt_cold_gain(gt_cold_times cold)
{
    const double shortest_ms = 1e-12; /* keeps the quotient finite */
    return cold.winner_ms > shortest_ms ? cold.baseline_ms / cold.winner_ms : 0;
}

/* Its key is the identity, the kind, the bucket of each extent, and `keys`. Text from `family` on
 * may be NULL for "". */
typedef struct gt_winner_record {
    gt_identity identity;
    uint64_t extent[3]; /* at which it was tuned; each at least 1 */
    int64_t keys[GRIDTUNE_MAX_KEYS];
    gt_winner_kind kind;

    gt_winner_state state;
    const char *config;
    bool verified;
    bool takes_any_block; /* the unedited kernel is right for any block: ptx/positions.h */
    gridtune_effort effort;
    /* How many faults kept candidates out of its search. It is final only while they are stored. */
    unsigned narrowed;
    unsigned generation; /* see standing.h */
    double time_ms, spread, baseline_ms;
    gt_cold_times cold;
    double tune_ms;
    int64_t tuned_at; /* seconds since 1970 */

    /* For reports, which have no descriptor at hand. */
    const char *baseline_config;
    const char *occupancy_config; /* the occupancy API's choice, or "" */
    const char *axes;             /* "variant=a,b;block_size_x=32,64": untried values too */
    uint64_t candidates;          /* legal ones */

    const gt_trial_record *trials;
    size_t trial_count;

    uint64_t declared_bytes; /* of the call's buffers; 0 is unknown */
    /* What the fingerprint is a version of: a function's symbol, or a swept file. Winners of
     * different families do not supersede each other. "" is unknown. */
    const char *family;
    /* See stamp.h. It means nothing on another machine, so it is in no layout and no export. */
    const char *stamp;

    gt_stored_code code[GT_CODE_KINDS]; /* none if it is declared, or if the original won */

    /* What the program's own launches have shown of a derived winner. */
    const char *varying;   /* see capture/varying.h */
    uint64_t launches;     /* in the run that was watched, or 0 */
    double confirmed_gain; /* 0 until it has been confirmed */

    double memory_ms; /* no launch could be shorter, for the bytes that it moves; 0 is unknown */
} gt_winner_record;

/* A candidate that faulted. It is skipped at every size. */
typedef struct gt_fault_record {
    gt_identity identity;
    const char *config;
    const char *reason;
    int64_t faulted_at;
} gt_fault_record;

/* How long to wait for a lock that another connection holds. */
typedef enum gt_patience {
    GT_WAIT_IN_LINE, /* until nobody has written for 5 s, or for ten minutes in all */
    GT_WAIT_ONCE,    /* 5 s */
    GT_WAIT_BRIEFLY  /* 20 ms */
} gt_patience;

typedef _Atomic(struct gt_database *) gt_kept_connection;

/* Where a function takes NULL for this, it waits in line and closes the file. */
typedef struct gt_cache_client {
    gt_patience patience;
    bool timed_out; /* is set if that is why the function failed */

    /* Unless NULL, a write leaves its connection here for later calls on the same path, because
     * parsing the schema and the statements again would cost more than the write. No lock is held
     * meanwhile. It starts as NULL, may be shared by threads, and is ended by gt_cache_release. */
    gt_kept_connection *kept;
} gt_cache_client;

void gt_cache_release(gt_kept_connection *kept);

/* NULL matches anything. */
typedef struct gt_cache_query {
    const char *device;
    const char *device_alias; /* matches as well as `device`; NULL for none */
    const char *kernel;
    const int64_t *keys; /* needs `kernel`, and no `device` */
    unsigned kinds;      /* of winners, a bit each; 0 for all */
    bool with_trials;
    bool with_code; /* a winner whose code is missing or damaged is then impossible */
    gt_cache_client *client;
} gt_cache_query;

/* Records last only for the call. A status other than OK ends the read and is returned. Any
 * function may be NULL. Faults come first. Rows with impossible values are left out. */
typedef struct gt_cache_visitor {
    gridtune_status (*fault)(void *user, const gt_fault_record *fault);
    gridtune_status (*winner)(void *user, const gt_winner_record *winner);
    /* Before a winner: each configuration that its search found wrong. */
    gridtune_status (*wrong)(void *user, const gt_winner_record *winner, const char *config);
    void *user;
    size_t *left_out; /* unless NULL, is raised for each impossible winner and fault */
} gt_cache_visitor;

/* `path` if it is neither NULL nor empty, else GRIDTUNE_CACHE, else the XDG default. A leading ~ is
 * expanded, and GRIDTUNE_NO_CACHE is taken in any case of letters. Free the result. */
gridtune_status gt_cache_locate(const char *path, char **located);
gridtune_status gt_cache_locate_default(char **located);

/* Only its owner may read that one. Any other is left to the umask, so that a group can share it.
 */
bool gt_cache_is_default(const char *path);

/* Of a setting, less the carriage return or newline that a script may have left at its end. */
size_t gt_length_without_line_end(const char *setting);

gridtune_status gt_cache_read(const char *path, const gt_cache_query *query,
                              const gt_cache_visitor *visitor);

/* The code that a derived winner names, from malloc. `*bytes` is NULL if it is missing, or is not
 * what was compiled for this winner. */
gridtune_status gt_cache_read_code(const char *path, const gt_winner_record *winner,
                                   gt_code_kind kind, gt_cache_client *client, void **bytes,
                                   size_t *size);

/* A winner or a fault to store. A winner replaces the key's winner and its trials if it prevails,
 * or if `always` is set. */
typedef struct gt_change {
    struct gt_change *next;
    const gt_winner_record *winner;
    const gt_fault_record *fault;
    bool always;
} gt_change;

/* Makes all the changes in order, or none. Creates the file and its folders if needed. An
 * impossible record is refused, and an impossible trial left out; record.h says which those are. */
gridtune_status gt_cache_write(const char *path, const gt_change *changes, gt_cache_client *client);

/* ---- Many records at once -------------------------------------------------------------------- */

/* Records that own their text, trials and code. Start from
 * zero. */
typedef struct gt_contents {
    gt_winner_record *winners;
    size_t winner_count, winner_capacity;
    gt_fault_record *faults;
    size_t fault_count, fault_capacity;
    size_t left_out;
    gt_heap heap;
} gt_contents;

/* These add copies. */
gridtune_status gt_contents_add_winner(gt_contents *contents, const gt_winner_record *winner);
gridtune_status gt_contents_add_fault(gt_contents *contents, const gt_fault_record *fault);

/* Adds every winner and fault that it is shown to `contents`. */
gt_cache_visitor gt_contents_visitor(gt_contents *contents);
gridtune_status gt_cache_load(const char *path, const gt_cache_query *query, gt_contents *contents);

void gt_contents_free(gt_contents *contents);

typedef struct gt_merge_options {
    bool replace; /* an incoming winner always prevails */
    bool dry_run;
} gt_merge_options;

typedef struct gt_merge_counts {
    size_t added, replaced, unchanged;
    size_t kept; /* the stored winner prevailed */
    size_t faults_added;
} gt_merge_counts;

/* All or nothing. standing.h says which of two winners for a key prevails. */
gridtune_status gt_cache_merge(const char *path, const gt_contents *incoming,
                               const gt_merge_options *options, gt_merge_counts *counts);

/* Removes these records, but not one that has been stored again since it was read. With
 * `impossible_too`, also every winner and fault that a read with code leaves out. Code goes with
 * the last winner that names it. */
gridtune_status gt_cache_remove(const char *path, const gt_contents *records, bool impossible_too);

#endif
