#include "trial/device_lock.h"

#include <pthread.h>

enum { LOCKS = 64 };

static pthread_mutex_t locks[LOCKS];
static _Thread_local bool holds_lock;

static void create_locks(void)
{
    for (int i = 0; i < LOCKS; i++)
        pthread_mutex_init(&locks[i], NULL);
}

static pthread_mutex_t *lock_of(int device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_locks);
    return &locks[device % LOCKS];
}

gridtune_status gt_device_lock(int device)
{
    if (holds_lock)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "a callback cannot tune or measure during a tune");
    pthread_mutex_lock(lock_of(device));
    holds_lock = true;
    return GRIDTUNE_OK;
}

bool gt_device_trylock(int device)
{
    return !holds_lock && (holds_lock = pthread_mutex_trylock(lock_of(device)) == 0);
}

void gt_device_unlock(int device)
{
    holds_lock = false;
    pthread_mutex_unlock(lock_of(device));
}
