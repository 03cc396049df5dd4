/* The kernels of a PTX file, and the names by which users pick them. */
#ifndef GT_COMPILE_PTX_H
#define GT_COMPILE_PTX_H

#include "compile/memory.h"

#include <stdbool.h>

typedef enum gt_parameter_kind {
    GT_PARAMETER_BYTES, /* a struct, or a value whose type the PTX does not give */
    GT_PARAMETER_INTEGER,
    GT_PARAMETER_FLOAT
} gt_parameter_kind;

typedef struct gt_parameter {
    gt_parameter_kind kind; /* pointers are integers */
    size_t size;
} gt_parameter;

typedef struct gt_ptx_entry {
    const char *symbol;
    const char *name;      /* "solver::relax<double, 26>" */
    const char *signature; /* the name and the parameter types */
    const char *label;     /* the name, or the signature if the name is overloaded */
    const char *body;      /* in the text, from its opening brace on */
    gt_parameter *parameters;
    size_t parameter_count;
    unsigned max_threads;         /* of its __launch_bounds__, or 0 */
    bool has_bounds;              /* __launch_bounds__ or __maxnreg__ */
    const char *undefined_callee; /* NULL, or a function of another file that it calls */
} gt_ptx_entry;

typedef struct gt_ptx {
    const char *text;
    const char *path; /* if it was read from a file */
    gt_ptx_entry *entries;
    size_t count;
    bool needs_linking; /* with another file, or with the device runtime */
} gt_ptx;

/* `text` must outlive the result. */
gridtune_status gt_ptx_parse(gt_heap *heap, const char *text, gt_ptx *ptx);

/* The signature as the source has it, or the symbol itself if it is not mangled. */
const char *gt_demangle(gt_heap *heap, const char *symbol);

/* Fills in each entry's name, signature and label from its symbol, and sorts by signature. */
void gt_ptx_name_entries(gt_heap *heap, gt_ptx *ptx);

/* `name` is a plain name, a full one, a signature or a symbol; NULL picks a file's only kernel. The
 * message of a failure lists the kernels. */
gridtune_status gt_ptx_find(gt_heap *heap, const gt_ptx *ptx, const char *name,
                            const gt_ptx_entry **entry);

/* "solver::relax" for "solver::relax<double, 26>". */
char *gt_without_template_arguments(gt_heap *heap, const char *name);

#endif
