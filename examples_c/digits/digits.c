// Reads handwritten digits with a small convolutional network, which train.py trained.
//
//     digits weights.bin DRAWING.txt...
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../builder.h"
#include "drawing.h"

enum { KERNEL = 5, CHANNELS_1 = 8, CHANNELS_2 = 24, DIGITS = 10, BAR_WIDTH = 20 };
enum { FEATURES = (SIDE / 4) * (SIDE / 4) * CHANNELS_2, FLOATS = ANEURALNETWORKS_TENSOR_FLOAT32 };

// The weights stay in their file, which NNAPI maps. The layers take them in order.
typedef struct {
    ANeuralNetworksMemory* memory;
    size_t taken;
} Weights;

static Weights open_weights(const char* path) {
    struct stat status;
    const int file = open(path, O_RDONLY);
    if (file < 0 || fstat(file, &status) != 0) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    Weights weights = {0};
    const size_t size = (size_t)status.st_size;
    CHECK(ANeuralNetworksMemory_createFromFd(size, PROT_READ, file, 0, &weights.memory));
    close(file);
    return weights;
}

static uint32_t take_weights(Builder* b, Weights* weights, List shape) {
    size_t size = sizeof(float);
    for (uint32_t axis = 0; axis < shape.count; axis++) {
        size *= shape.items[axis];
    }
    const uint32_t index = add_operand(b, FLOATS, shape);
    CHECK(ANeuralNetworksModel_setOperandValueFromMemory(b->model, (int32_t)index, weights->memory,
                                                         weights->taken, size));
    weights->taken += size;
    return index;
}

// A convolution with a ReLU, then a pool that halves the image.
static uint32_t add_stage(Builder* b, Weights* weights, uint32_t image, uint32_t side,
                          uint32_t channels_in, uint32_t channels) {
    uint32_t filter = take_weights(b, weights, LIST(channels, KERNEL, KERNEL, channels_in));
    uint32_t bias = take_weights(b, weights, LIST(channels));
    uint32_t padding = add_integer(b, ANEURALNETWORKS_PADDING_SAME);
    uint32_t relu = add_integer(b, ANEURALNETWORKS_FUSED_RELU);
    uint32_t none = add_integer(b, ANEURALNETWORKS_FUSED_NONE);
    uint32_t stride = add_integer(b, 1);
    uint32_t window = add_integer(b, 2);

    uint32_t features = add_operation(b, ANEURALNETWORKS_CONV_2D,
                                      LIST(image, filter, bias, padding, stride, stride, relu),
                                      FLOATS, LIST(1, side, side, channels));
    return add_operation(b, ANEURALNETWORKS_MAX_POOL_2D,
                         LIST(features, padding, window, window, window, window, none), FLOATS,
                         LIST(1, side / 2, side / 2, channels));
}

static ANeuralNetworksModel* build_model(Weights* weights) {
    Builder b = {0};
    CHECK(ANeuralNetworksModel_create(&b.model));
    uint32_t image = add_operand(&b, FLOATS, LIST(1, SIDE, SIDE, 1));
    uint32_t strokes = add_stage(&b, weights, image, SIDE, 1, CHANNELS_1);
    uint32_t shapes = add_stage(&b, weights, strokes, SIDE / 2, CHANNELS_1, CHANNELS_2);

    uint32_t matrix = take_weights(&b, weights, LIST(DIGITS, FEATURES));
    uint32_t bias = take_weights(&b, weights, LIST(DIGITS));
    uint32_t none = add_integer(&b, ANEURALNETWORKS_FUSED_NONE);
    uint32_t scores = add_operation(&b, ANEURALNETWORKS_FULLY_CONNECTED,
                                    LIST(shapes, matrix, bias, none), FLOATS, LIST(1, DIGITS));

    uint32_t beta = add_constant(&b, ANEURALNETWORKS_FLOAT32, SCALAR, &(float){1}, sizeof(float));
    uint32_t probabilities =
        add_operation(&b, ANEURALNETWORKS_SOFTMAX, LIST(scores, beta), FLOATS, LIST(1, DIGITS));
    finish_model(&b, LIST(image), LIST(probabilities));
    return b.model;
}

// The image, and beside it a bar for each digit.
static void report(const char* path, const Image* image, const float probabilities[DIGITS]) {
    _Static_assert(SIDE / 2 == DIGITS, "each line of the image has one bar");
    int best = 0;
    for (int digit = 0; digit < DIGITS; digit++) {
        print_image_line(image, digit);
        printf("   %d %3.0f%% ", digit, 100 * probabilities[digit]);
        for (int i = 0; i < (int)(BAR_WIDTH * probabilities[digit] + 0.5f); i++) {
            printf("■");
        }
        printf("\n");
        if (probabilities[digit] > probabilities[best]) best = digit;
    }
    printf("%s shows the digit %d\n\n", path, best);
}

int main(int argc, char** argv) {
    if (argc < 3) {
        fprintf(stderr, "usage: %s weights.bin DRAWING.txt...\n", argv[0]);
        return EXIT_FAILURE;
    }
    Weights weights = open_weights(argv[1]);
    ANeuralNetworksModel* model = build_model(&weights);
    ANeuralNetworksCompilation* compilation;
    CHECK(ANeuralNetworksCompilation_create(model, &compilation));
    CHECK(ANeuralNetworksCompilation_finish(compilation));

    // A reusable execution is bound to its buffers once.
    Image image;
    float answer[DIGITS];
    ANeuralNetworksExecution* execution;
    CHECK(ANeuralNetworksExecution_create(compilation, &execution));
    CHECK(ANeuralNetworksExecution_setReusable(execution, true));
    CHECK(ANeuralNetworksExecution_setInput(execution, 0, NULL, &image, sizeof image));
    CHECK(ANeuralNetworksExecution_setOutput(execution, 0, NULL, answer, sizeof answer));

    int status = EXIT_SUCCESS;
    for (int i = 2; i < argc; i++) {
        const char* problem = read_drawing(argv[i], &image);
        if (problem) {
            fprintf(stderr, "%s: %s\n", argv[i], problem);
            status = EXIT_FAILURE;
            continue;
        }
        CHECK(ANeuralNetworksExecution_compute(execution));
        report(argv[i], &image, answer);
    }

    ANeuralNetworksExecution_free(execution);
    ANeuralNetworksCompilation_free(compilation);
    ANeuralNetworksModel_free(model);
    ANeuralNetworksMemory_free(weights.memory);
    return status;
}
