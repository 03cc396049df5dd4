/* What the host shares with the kernel that holds a stream back. */
#ifndef GT_GPU_GATE_H
#define GT_GPU_GATE_H

/* Far longer than queueing a group of spans takes, and short enough to pay when a launcher
 * synchronizes. */
#define GT_GATE_TIMEOUT_NS 25000000u

typedef struct gt_gate {
    volatile unsigned opened;    /* set by the host: the latest ticket that may pass */
    volatile unsigned running;   /* set by the stream: after a fault, this names the span */
    volatile unsigned timed_out; /* set by the device */
} gt_gate;

#endif
