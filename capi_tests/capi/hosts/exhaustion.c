/* Memory runs out, under a limit on the address space. */
#include <sys/resource.h>

#include "host.h"

static void leave_megabytes(rlim_t room) {
    unsigned long pages;
    FILE* sizes = fopen("/proc/self/statm", "r");
    CHECK(sizes && fscanf(sizes, "%lu", &pages) == 1);
    fclose(sizes);
    const struct rlimit limit = {pages * getpagesize() + (room << 20), RLIM_INFINITY};
    CHECK(setrlimit(RLIMIT_AS, &limit) == 0);
}

static void before_the_first_call(void) {
    ANeuralNetworksModel* model;
    leave_megabytes(64);
    CHECK(ANeuralNetworksModel_create(&model) == ANEURALNETWORKS_OUT_OF_MEMORY);
    leave_megabytes(146);
    check_new_sum(0);
}

static void before_the_first_product(void) {
    ANeuralNetworksExecution* loop = bind_endless_loop(100000000);
    leave_megabytes(16);
    CHECK(ANeuralNetworksExecution_compute(loop) == ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT);
}

/* Small objects leave no gap in which the error could be reported. */
static void while_building(void) {
    const ANeuralNetworksOperandType type = {ANEURALNETWORKS_INT32, 0, NULL, 0, 0};
    compile_sum(NULL);
    leave_megabytes(2);
    for (int round = 0; round < 2; round++) {
        ANeuralNetworksModel* model;
        int code;
        OK(ANeuralNetworksModel_create(&model));
        do {
            code = ANeuralNetworksModel_addOperand(model, &type);
        } while (code == ANEURALNETWORKS_NO_ERROR);
        CHECK(code == ANEURALNETWORKS_OUT_OF_MEMORY);
        ANeuralNetworksModel_free(model);
        check_new_sum(0);
    }
}

const struct scenario scenarios[] = {
    {"before_the_first_call", before_the_first_call},
    {"before_the_first_product", before_the_first_product},
    {"while_building", while_building},
    {0},
};
