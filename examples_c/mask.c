// Stacks two rows, gives them a border of zeros, and keeps the values that are above a limit.
//
//     top, bottom -> PACK -> PAD -> padded
//     padded, limit -> GREATER -> mask
//     mask, padded, zeros -> SELECT -> kept
#include "builder.h"

enum { LENGTH = 3, ROWS = 2 + 2, COLUMNS = LENGTH + 2 };
enum { FLOATS = ANEURALNETWORKS_TENSOR_FLOAT32, BOOLS = ANEURALNETWORKS_TENSOR_BOOL8 };

static ANeuralNetworksModel* build_model(void) {
    static const int32_t widths[2][2] = {{1, 1}, {1, 1}};  // Before and after, on each axis.
    static const float nothing[ROWS][COLUMNS];
    const List grid = LIST(ROWS, COLUMNS);
    Builder b = {0};
    CHECK(ANeuralNetworksModel_create(&b.model));

    uint32_t top = add_operand(&b, FLOATS, LIST(LENGTH));
    uint32_t bottom = add_operand(&b, FLOATS, LIST(LENGTH));
    uint32_t limit = add_operand(&b, FLOATS, LIST(1));
    uint32_t axis = add_integer(&b, 0);
    uint32_t border =
        add_constant(&b, ANEURALNETWORKS_TENSOR_INT32, LIST(2, 2), widths, sizeof widths);
    uint32_t zeros = add_constant(&b, FLOATS, grid, nothing, sizeof nothing);

    uint32_t packed =
        add_operation(&b, ANEURALNETWORKS_PACK, LIST(axis, top, bottom), FLOATS, LIST(2, LENGTH));
    uint32_t padded = add_operation(&b, ANEURALNETWORKS_PAD, LIST(packed, border), FLOATS, grid);
    uint32_t mask = add_operation(&b, ANEURALNETWORKS_GREATER, LIST(padded, limit), BOOLS, grid);
    uint32_t kept =
        add_operation(&b, ANEURALNETWORKS_SELECT, LIST(mask, padded, zeros), FLOATS, grid);

    finish_model(&b, LIST(top, bottom, limit), LIST(mask, kept));
    return b.model;
}

int main(void) {
    ANeuralNetworksModel* model = build_model();
    ANeuralNetworksCompilation* compilation;
    CHECK(ANeuralNetworksCompilation_create(model, &compilation));
    CHECK(ANeuralNetworksCompilation_finish(compilation));

    const float top[LENGTH] = {1, 7, 3}, bottom[LENGTH] = {8, 2, 9}, limit = 5;
    uint8_t mask[ROWS][COLUMNS];  // A bool is one byte.
    float kept[ROWS][COLUMNS];
    ANeuralNetworksExecution* execution;
    CHECK(ANeuralNetworksExecution_create(compilation, &execution));
    CHECK(ANeuralNetworksExecution_setInput(execution, 0, NULL, top, sizeof top));
    CHECK(ANeuralNetworksExecution_setInput(execution, 1, NULL, bottom, sizeof bottom));
    CHECK(ANeuralNetworksExecution_setInput(execution, 2, NULL, &limit, sizeof limit));
    CHECK(ANeuralNetworksExecution_setOutput(execution, 0, NULL, mask, sizeof mask));
    CHECK(ANeuralNetworksExecution_setOutput(execution, 1, NULL, kept, sizeof kept));
    CHECK(ANeuralNetworksExecution_compute(execution));

    printf("above %g      kept\n", limit);
    for (int row = 0; row < ROWS; row++) {
        for (int column = 0; column < COLUMNS; column++) {
            printf("%c ", mask[row][column] ? '#' : '.');
        }
        printf("  ");
        for (int column = 0; column < COLUMNS; column++) {
            printf(" %g", kept[row][column]);
        }
        printf("\n");
    }

    ANeuralNetworksExecution_free(execution);
    ANeuralNetworksCompilation_free(compilation);
    ANeuralNetworksModel_free(model);
    return 0;
}
