#include "cli/run/keep.h"

#include "cli/shared/cli.h"
#include "cli/shared/labels.h"
#include "cli/shared/output.h"
#include "compile/memory.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

int cli_prepare_to_keep(const char *folder)
{
    gt_run_path inside;
    snprintf(inside.text, sizeof inside.text, "%s/.", folder);
    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || access(inside.text, W_OK) != 0)
        return cli_fail(CLI_USAGE, "cannot keep captures in '%s': %s", folder, strerror(errno));
    return CLI_DONE;
}

/* Never in place of another file. Returns -1 after a failure. */
static int create_kept(gt_heap *heap, const char *folder, const gt_group *group, const char **path)
{
    char *name = gt_must_format(heap, "%s", cli_label(heap, group->symbol));
    for (char *at = name; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) ? *at : '_');
    for (unsigned number = 1;; number++) {
        *path = gt_must_format(heap, "%s/%s-%u" GT_CAPTURE_EXTENSION, folder, name, number);
        int file = open(*path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (file >= 0 || errno != EEXIST)
            return file;
    }
}

static int keep_capture(gt_heap *heap, const char *folder, const gt_group *group)
{
    const char *path;
    int from = open(group->capture, O_RDONLY | O_CLOEXEC),
        to = create_kept(heap, folder, group, &path);
    ssize_t copied = from < 0 || to < 0 ? -1 : 1;
    while (copied > 0)
        copied = sendfile(to, from, NULL, INT_MAX);
    bool is_kept = (to < 0 || close(to) == 0) && copied == 0;
    if (is_kept)
        cli_say("kept %s", path);
    else
        cli_say("cannot write '%s': %s", path, cli_write_error(errno));
    if (to >= 0 && !is_kept)
        unlink(path);
    if (from >= 0)
        close(from);
    return is_kept ? CLI_DONE : CLI_FAILED;
}

int cli_keep_captures(gt_groups *groups, const char *folder)
{
    int status = CLI_DONE;
    for (const gt_group *group = groups->items; group < groups->items + groups->count; group++)
        status |= group->capture ? keep_capture(&groups->heap, folder, group) : CLI_DONE;
    return status;
}
