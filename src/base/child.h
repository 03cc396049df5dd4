/* Starts other programs from inside any process, which never notices them: it gets no SIGCHLD, and
 * its own calls of wait find no child. */
#ifndef GT_BASE_CHILD_H
#define GT_BASE_CHILD_H

#include <spawn.h>
#include <stdbool.h>

typedef struct gt_child gt_child;

/* As posix_spawn, but with default signals and in a process group of its own. The calling thread
 * must outlive the child. Returns 0 or an errno value. */
int gt_child_start(gt_child **child, const char *path, const posix_spawn_file_actions_t *files,
                   char *const *words, char *const *environment);

bool gt_child_has_ended(gt_child *child);

/* Kills its process group, unless it has ended, and frees it. Returns the status that waitpid
 * gives.
 */
int gt_child_end(gt_child *child);

#endif
