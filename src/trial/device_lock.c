#include "trial/device_lock.h"

enum { TURNS = 64 };

static pthread_mutex_t turns[TURNS];
static _Thread_local bool has_turn;

static void create_turns(void)
{
    for (int i = 0; i < TURNS; i++)
        pthread_mutex_init(&turns[i], NULL);
}

static pthread_mutex_t *turn_on(int device)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_turns);
    return &turns[device % TURNS];
}

gridtune_status gt_device_lock(int device)
{
    if (has_turn)
        return gt_fail(GRIDTUNE_ERROR_INVALID, "a callback cannot tune or measure during a tune");
    pthread_mutex_lock(turn_on(device));
    has_turn = true;
    return GRIDTUNE_OK;
}

bool gt_device_trylock(int device)
{
    return !has_turn && (has_turn = pthread_mutex_trylock(turn_on(device)) == 0);
}

void gt_device_unlock(int device)
{
    has_turn = false;
    pthread_mutex_unlock(turn_on(device));
}
