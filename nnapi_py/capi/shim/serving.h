/* Computes a reusable execution again without entering Python.
 *
 * After a compute that succeeded, Python may lend the execution to this library, with all that the
 * next compute must do (`struct nn_work`). It lends bursts too. A loan has one of these states:
 *
 *     recalled <-> idle <-> running
 *
 * Only the case in which nothing is wrong is handled here. Every other goes on to Python, which
 * recalls the loan, applies its rules and words the error. No function here blocks or takes a lock.
 */
#ifndef NN_SERVING_H
#define NN_SERVING_H

#include "bridge.h"

/* Each returns true if the execution was computed. If not, the call must go on to Python. */
bool nn_serve(const struct nn_table* table, uintptr_t execution);
bool nn_serve_in_burst(const struct nn_table* table, uintptr_t execution, uintptr_t burst);

/* For Python: see bridge.h. */
struct nn_loan* nn_loan_open(uintptr_t handle, uintptr_t compilation, struct nn_work* work);
void nn_loan_lend(struct nn_loan* loan, uintptr_t handle);
bool nn_loan_recall(struct nn_loan* loan, uintptr_t handle);
bool nn_loan_is_running(struct nn_loan* loan, uintptr_t handle);
int nn_loan_take_failure(uintptr_t handle);
bool nn_loan_close(struct nn_loan* loan, uintptr_t handle);

#endif
