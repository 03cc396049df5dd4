/* Screens the ptxas options that a binary records. A binary is only data, so it must not get to
 * name a file for ptxas to read or write, or ask for code that cannot be loaded by itself. */
#ifndef GT_COMPILE_PTXAS_OPTIONS_H
#define GT_COMPILE_PTXAS_OPTIONS_H

#include "base/error.h"

enum { GT_MOST_PTXAS_OPTIONS = 32 };

/* Those that shape the code, each as "--name" or "--name=value". */
typedef struct gt_ptxas_options {
    char words[GT_MOST_PTXAS_OPTIONS][64];
    size_t count;
} gt_ptxas_options;

/* `text` is NULL, or like "-O2 -dlcm=cg -maxrregcount=40". Fails, with a message that names it, on
 * the first option that is not known to be harmless. */
gridtune_status gt_ptxas_options_parse(const char *text, gt_ptxas_options *options);

#endif
