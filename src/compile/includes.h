/* Follows the #include lines of a kernel from source. */
#ifndef GT_COMPILE_INCLUDES_H
#define GT_COMPILE_INCLUDES_H

#include "compile/nvrtc.h"

/* Continues `*hash` with the text, the headers and the options. It also covers the files that
 * #include lines name, beside the including file and in the options' folders. Lines that #if leaves
 * out count too. It is not whole if a macro names a file. */
gridtune_status gt_hash_source(const gt_nvrtc_input *input, uint64_t *hash, bool *is_whole);

/* Is given each of those texts, and the name in each line with the folder of the file that has it.
 */
typedef struct gt_include_visitor {
    void (*text)(void *user, const char *text);
    gridtune_status (*name)(void *user, const char *folder, const char *name);
    void *user;
} gt_include_visitor;

gridtune_status gt_visit_includes(const gt_nvrtc_input *input, const gt_include_visitor *visitor);

/* The folder that an option adds to the search, or NULL. */
const char *gt_include_folder(const gt_nvrtc_input *input, size_t option);

#endif
