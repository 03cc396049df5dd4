/* The parent's side of requests.h: a thread that answers while the program runs. */
#ifndef GT_RUN_ANSWERS_H
#define GT_RUN_ANSWERS_H

#include "run/profile.h"
#include "store/derived.h"

#include <pthread.h>

/* Starts as zeros. */
typedef struct gt_answers {
    gridtune *tuner;
    gt_preloaded preloaded;
    bool is_preloaded, has_thread;
    bool is_listening; /* and has not been started */
    int listener;      /* the thread closes it, so that no request is left waiting */
    int stop;          /* an eventfd */
    pthread_t thread;
} gt_answers;

/* Before the program starts. It also takes the profile's census. Close it whatever the status. */
gridtune_status gt_answers_open(gt_answers *answers, const char *folder, gt_profile *profile);

/* After the fork, with signals blocked. If it fails, the program gets no answers and no variants.
 */
void gt_answers_start(gt_answers *answers);

void gt_answers_close(gt_answers *answers);

#endif
