// A model as tables. model.c fills them, and build.c turns each row into NNAPI calls.
#ifndef MODEL_H
#define MODEL_H

#include <android/NeuralNetworks.h>
#include <math.h>

#include "ports.h"

typedef struct {
    const void* start;
    size_t size;
} Bytes;

typedef struct Graph Graph;

typedef struct {
    int32_t type;
    List dims;  // 0 is an unknown size, and a tensor without any has an unknown rank.
    float scale;
    int32_t zero_point;
    Bytes channel_scales;
    uint32_t channel_dim;
    Bytes value;  // Of a constant.
    bool omitted;
    Graph* model;  // For IF and WHILE.
} Operand;

typedef struct {
    int32_t type;
    List inputs;
    List outputs;
    const char* name;  // For messages.
} Operation;

struct Graph {
    const Operand* operands;
    uint32_t operand_count;
    const Operation* operations;
    uint32_t operation_count;
    List inputs;
    List outputs;
    bool relaxed;
    const char* digest;  // Of a main graph. `nnapi-py compare` checks saved tensors against it.
    ANeuralNetworksModel* built;
};

typedef struct {
    Graph* graph;
    Graph* any_size_graph;  // If the model also takes inputs of other sizes than `graph` does.
    const Port* inputs;
    const Port* outputs;
    const char* refusal;  // What went wrong when the model was captured, if anything did.
} Program;

extern const Program program;
extern const unsigned char weights[];  // The contents of weights.bin.

#define VALUES(type, ...) {(const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__})}
#define WEIGHTS(offset, size) {weights + (offset), size}

// Reports a call that did not succeed, and exits.
void check(int result, const char* call);
#define NNAPI(function, ...) check(ANeuralNetworks##function(__VA_ARGS__), #function)

ANeuralNetworksModel* build(Graph* graph);
void release(Graph* graph);

#endif
