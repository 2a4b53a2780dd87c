/* Shared by the C hosts. Each is a set of scenarios, and runs the one that its argument names. */
#ifndef HOST_H
#define HOST_H

#include <android/NeuralNetworks.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* _exit, because some checks run inside exit. */
#define CHECK(condition)                                                        \
    do {                                                                        \
        if (!(condition)) {                                                     \
            fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
            _exit(1);                                                           \
        }                                                                       \
    } while (0)
#define OK(call) CHECK((call) == ANEURALNETWORKS_NO_ERROR)

struct scenario {
    const char* name;
    void (*run)(void);
};

/* Each host defines this list, and ends it with an empty entry. */
extern const struct scenario scenarios[];

enum { LENGTH = 4 };

const ANeuralNetworksDevice* find_device(const char* name);

/* sum = a + b, on LENGTH floats. A NULL device leaves the choice to the runtime. */
ANeuralNetworksModel* build_sum(void);
ANeuralNetworksCompilation* compile_sum(const char* device);
ANeuralNetworksExecution* bind_sum(ANeuralNetworksCompilation* compilation, const float* a,
                                   const float* b, float* sum);

/* Computes a sum that depends on `seed`, synchronously and asynchronously, and checks it. */
void check_sum(ANeuralNetworksCompilation* compilation, int seed);

/* The same with a model of its own. */
void check_new_sum(int seed);

/* Checks a product of matrices that is large enough for the threads of nnapi-cpu. */
void check_new_product(void);

/* A reusable execution of such a product, with buffers of its own. */
ANeuralNetworksExecution* bind_product(void);

/* An execution that multiplies matrices in NumPy until its loop times out. */
ANeuralNetworksExecution* bind_endless_loop(uint64_t nanoseconds);

/* An event that happens when a byte is written to *trigger. */
ANeuralNetworksEvent* create_fence(int* trigger);

pthread_t spawn(void* (*body)(void*), void* argument);
void sleep_milliseconds(int milliseconds);
double seconds(void);

#endif
