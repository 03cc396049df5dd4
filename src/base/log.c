#include "base/log.h"

#include "base/names.h"
#include "base/size_limit.h"

#include <stdarg.h>
#include <stdio.h>

void gt_log(const gt_logger *logger, gridtune_log_level level, const char *format, ...)
{
    if (level > logger->level)
        return;
    char message[GT_MESSAGE_SIZE];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    if (logger->write) {
        logger->write(logger->user, level, message);
        return;
    }
    gt_writing writing = gt_begin_writing();
    fprintf(stderr, "gridtune: %s: %s\n", gt_name_of(&gt_log_level_names, level), message);
    gt_end_writing(&writing);
}
