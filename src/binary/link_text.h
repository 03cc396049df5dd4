/* Writes functions and variables of several PTX modules as one. */
#ifndef GT_BINARY_LINK_TEXT_H
#define GT_BINARY_LINK_TEXT_H

#include "ptx/module.h"
#include "ptx/token.h"

typedef struct gt_link_piece {
    struct gt_link_piece *next;
    struct gt_object *object;
    const gt_ptx_module *module;
    size_t file; /* numbers the modules; 0 is the kernel's */

    const gt_ptx_function *function; /* one of these is NULL */
    const gt_ptx_variable *variable;
    size_t size;     /* of the variable in the code that runs */
    bool is_private; /* to its file, and not looked up by name, so it can be renamed */
} gt_link_piece;

/* Whether a variant has its own, and needs no address. */
bool gt_link_is_copied(const gt_ptx_variable *variable);

/* Whether other files can name it. */
bool gt_link_is_visible(const gt_ptx_variable *variable);

/* Takes a token of a body. Returns it if it could name a function or a variable, or else nothing.
 */
gt_span gt_link_take_name(gt_lexer *lexer);

/* The first piece is the kernel. Line information is dropped. */
gridtune_status gt_link_write(gt_heap *heap, const gt_link_piece *pieces, const char *target,
                              bool is_relocatable, const char **ptx);

#endif
