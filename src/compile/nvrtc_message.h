/* What a worker that compiles and its parent send each other. */
#ifndef GT_COMPILE_NVRTC_MESSAGE_H
#define GT_COMPILE_NVRTC_MESSAGE_H

#include "compile/nvrtc.h"

/* For the parent. These return false once the worker has gone, or if memory is short. */
bool gt_nvrtc_send_job(int socket, const gt_nvrtc_job *job);
bool gt_nvrtc_receive_result(int socket, gt_nvrtc_result *result);

/* For the worker: answers jobs until the parent has gone, or NVRTC or memory is lacking. */
void gt_nvrtc_serve(void);

#endif
