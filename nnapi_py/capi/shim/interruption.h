/* A Python host's Ctrl-C, or a sys.exit in its signal handler, surfaces in whatever Python code the
 * main thread is running, which may be ours. It cannot unwind through C, so it is raised again
 * once the call has returned. */
#ifndef NN_INTERRUPTION_H
#define NN_INTERRUPTION_H

void nn_interruption_defer(void);

/* Call it when no more of our Python will run for this call, or that would be interrupted. */
void nn_interruption_deliver(void);

#endif
