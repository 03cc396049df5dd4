/* Gives each of several runs of a program the same standard input. It is read only as a program
 * takes it, since a terminal or a pipe may never end. */
#ifndef GT_CLI_RUN_INPUT_H
#define GT_CLI_RUN_INPUT_H

#include <pthread.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct cli_input {
    off_t start; /* in a file, or -1 */

    /* For anything else. */
    int kept; /* all that has been read */
    bool has_ended;
    int error;            /* with which some was lost */
    int pipe[2], is_over; /* the second is an event */
    pthread_t feeder;
} cli_input;

/* These two return 0, or an error number. */
int cli_input_open(cli_input *input);

/* Before a run, with all signals blocked. Sets the descriptor for the program to read. */
int cli_input_begin(cli_input *input, int *descriptor);

/* After one that has begun. */
void cli_input_end(cli_input *input);
void cli_input_close(cli_input *input);

#endif
