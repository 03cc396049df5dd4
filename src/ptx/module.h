/* A PTX module's outline: its functions, their parameters, and its variables. Bodies are left as
 * text, for ir.h to read when they are needed. */
#ifndef GT_PTX_MODULE_H
#define GT_PTX_MODULE_H

#include "base/error.h"
#include "base/heap.h"
#include "base/span.h"

typedef enum gt_ptx_space {
    GT_PTX_OTHER, /* textures and surfaces */
    GT_PTX_REG,
    GT_PTX_PARAM,
    GT_PTX_LOCAL,
    GT_PTX_SHARED,
    GT_PTX_GLOBAL,
    GT_PTX_CONST
} gt_ptx_space;

/* A module's variable or a function's parameter. */
typedef struct gt_ptx_variable {
    gt_span name;
    gt_span text;      /* the whole declaration, without the semicolon */
    gt_span type_text; /* its start, up to the first name */
    gt_ptx_space space;
    char type; /* 'u', 's', 'f' or 'b'; a struct is an array of 'b' */
    bool array, managed, external;
    size_t size, align; /* in bytes */
} gt_ptx_variable;

typedef struct gt_ptx_function {
    gt_span name;
    bool kernel;
    gt_ptx_variable *results, *parameters;
    size_t result_count, parameter_count;
    gt_span directives;   /* the text between the parameters and the body */
    gt_span body;         /* without its braces; data is NULL if the module only declares it */
    unsigned max_threads; /* of .maxntid or .reqntid, or 0 */
} gt_ptx_function;

typedef struct gt_ptx_module {
    gt_span text;
    gt_span options;         /* for ptxas. Whoever has read the module sets them */
    gt_span version, target; /* "9.0" and "sm_90a" */
    int arch;
    unsigned address_bits;
    bool debug;                 /* built with -G */
    gt_ptx_function *functions; /* each name once, in the order of gt_span_compare */
    size_t function_count;
    gt_ptx_variable *variables; /* likewise */
    size_t variable_count;
} gt_ptx_module;

/* `text` must outlive the module. It ends at its first NUL, if it has one. */
gridtune_status gt_ptx_read(gt_heap *heap, gt_span text, gt_ptx_module *module);

/* NULL if there is none of that name. */
const gt_ptx_function *gt_ptx_function_named(const gt_ptx_module *module, gt_span name);
const gt_ptx_variable *gt_ptx_variable_named(const gt_ptx_module *module, gt_span name);

/* The offset of a parameter that follows `end` bytes of others. Moves `end` past it. */
size_t gt_ptx_place(const gt_ptx_variable *parameter, size_t *end);

/* The number of the line of `text` in which `at` lies. */
size_t gt_ptx_line(gt_span text, const char *at);

/* The space that a directive such as ".shared" names. */
gt_ptx_space gt_ptx_space_of(gt_span directive);

/* Whether a variable is a string literal, the name of a function that asserts, or a table of the
 * math library. Nothing writes those. */
bool gt_is_compiler_data(gt_span name);

#endif
