/* NVRTC, which compiles CUDA C++ in this process. It is loaded when it is first needed, so the
 * library builds without its header and runs without it. */
#ifndef GT_COMPILE_NVRTC_H
#define GT_COMPILE_NVRTC_H

#include "base/error.h"
#include "base/heap.h"

#include <stdbool.h>
#include <stdint.h>

enum { GT_MOST_NVRTC_OPTIONS = 10 };

typedef struct gt_nvrtc {
    const struct gt_nvrtc_calls *calls;
    const char *path;
    const char *version; /* "13.0" */

    /* For every compile. Most name the folders of its toolkit's headers, as "-IFOLDER". */
    const char *options[GT_MOST_NVRTC_OPTIONS];
    size_t option_count;
} gt_nvrtc;

/* The file that GRIDTUNE_NVRTC names, or else the newest NVRTC whose code a driver of this version
 * (12010 for 12.1) runs. Fails with GRIDTUNE_ERROR_COMPILE. The result points into `heap`. */
gridtune_status gt_nvrtc_load(gt_heap *heap, int driver_version, gt_nvrtc *nvrtc);
gridtune_status gt_nvrtc_load_file(gt_heap *heap, const char *path, gt_nvrtc *nvrtc);

/* Adds the options for the headers that belong to the library at `nvrtc->path`. */
gridtune_status gt_nvrtc_find_headers(gt_heap *heap, gt_nvrtc *nvrtc);

/* What all the builds of a source have in common. */
typedef struct gt_nvrtc_input {
    const char *file_name; /* for the compiler's messages */
    const char *text;
    const char **header_names, **header_texts, **options;
    size_t header_count, option_count;
} gt_nvrtc_input;

/* A cubin, followed by two strings with a NUL before and after each: the kernel's symbol, and one
 * that has the kernel's argument types, for gt_argument_kinds_of. The cache stores these bytes. */
typedef struct gt_compiled {
    char *bytes; /* from malloc */
    size_t size;
} gt_compiled;

/* False if the bytes do not have that form. */
bool gt_compiled_symbols(gt_compiled compiled, const char **symbol, const char **typed_symbol);

typedef struct gt_nvrtc_job {
    const gt_nvrtc *nvrtc;
    const gt_nvrtc_input *input;
    const char *prelude;  /* goes ahead of the text */
    const char *function; /* "gemm<16>" */
} gt_nvrtc_job;

/* One of these is set, unless memory was short. Both are from malloc. */
typedef struct gt_nvrtc_result {
    gt_compiled compiled;
    char *log;
} gt_nvrtc_result;

gt_nvrtc_result gt_nvrtc_compile(const gt_nvrtc_job *job);

#endif
