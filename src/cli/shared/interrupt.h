/* Ctrl-C during a sweep. */
#ifndef GT_CLI_SHARED_INTERRUPT_H
#define GT_CLI_SHARED_INTERRUPT_H

/* From here on, the first Ctrl-C only sets the flag below; a second ends the process. */
void cli_catch_interrupt(void);

/* Nonzero after Ctrl-C. It fits gridtune_tune_options.cancel, and ignores its argument. */
int cli_interrupted(void *unused);

#endif
