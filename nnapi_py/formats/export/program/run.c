// Runs the model once: run [OPTION]... INPUT.raw... OUTPUT.raw...
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compute.h"
#include "devices.h"
#include "saving.h"

static const char OPTIONS_HELP[] =
    "options:\n"
    "  --devices      list the devices, and the operations that each does not take\n"
    "  --device=NAME  use this device and no other; repeat it to allow several\n"
    "  --relax        let devices compute float32 as float16\n"
    "  --save=DIR     also save every tensor, for `nnapi-py compare MODEL --against DIR`\n";

typedef struct {
    bool lists_devices;
    Devices devices;
    const char* save_directory;
} Options;

// The value in `--name=VALUE` or `--name VALUE`, or NULL if this is another argument.
static const char* option_value(char*** cursor, const char* name) {
    const char* argument = **cursor;
    const size_t length = strlen(name);
    if (strncmp(argument, name, length) != 0 || (argument[length] && argument[length] != '=')) {
        return NULL;
    }
    const char* value = argument[length] ? argument + length + 1 : *++*cursor;
    if (!value || !*value) {
        fail("%s needs a value", name);
    }
    return value;
}

static void relax(void) {
    program.graph->relaxed = true;
    if (program.any_size_graph) {
        program.any_size_graph->relaxed = true;
    }
}

// Removes them from `arguments`, which leaves the files.
static Options take_options(char** arguments, Ports ports) {
    Options options = {0};
    char** kept = arguments;
    for (const char* value; *arguments; arguments++) {
        if (strcmp(*arguments, "--help") == 0) {
            print_usage(ports, stdout);
            fputs(OPTIONS_HELP, stdout);
            exit(EXIT_SUCCESS);
        } else if (strcmp(*arguments, "--devices") == 0) {
            options.lists_devices = true;
        } else if (strcmp(*arguments, "--relax") == 0) {
            relax();
        } else if ((value = option_value(&arguments, "--device"))) {
            choose_device(&options.devices, value);
        } else if ((value = option_value(&arguments, "--save"))) {
            options.save_directory = value;
        } else {
            *kept++ = *arguments;
        }
    }
    *kept = NULL;
    return options;
}

static const Operand* input_operand(const Graph* graph, uint32_t i) {
    return &graph->operands[graph->inputs.items[i]];
}

// Returns the graph that suits them. Devices prefer the one whose sizes are fixed.
static Graph* read_inputs(Tensor* inputs) {
    Graph* widest = program.any_size_graph ? program.any_size_graph : program.graph;
    Graph* chosen = program.graph;
    for (uint32_t i = 0; i < widest->inputs.count; i++) {
        const Operand* operand = input_operand(widest, i);
        if (!read_input(&inputs[i], &program.inputs[i], operand->dims, is_scalar(operand))) {
            continue;
        }
        const Shape fixed = shape_of(input_operand(program.graph, i)->dims);
        if (memcmp(&fixed, &inputs[i].shape, sizeof fixed) != 0) {
            chosen = widest;
        }
    }
    return chosen;
}

int main(int argc, char** argv) {
    const Ports ports = {program.inputs, program.graph->inputs.count, program.outputs,
                         program.graph->outputs.count};
    char** arguments = argv + (argc > 0);
    const Options options = take_options(arguments, ports);
    if (options.lists_devices) {
        list_devices(program.graph);
        release(program.graph);
        return EXIT_SUCCESS;
    }
    // A model that was refused needs no files to show it.
    ANeuralNetworksCompilation* compilation =
        program.refusal ? compile(program.graph, &options.devices) : NULL;

    Tensor* tensors = parse_arguments(arguments, ports);
    Graph* graph = read_inputs(tensors);
    compilation = compilation ? compilation : compile(graph, &options.devices);
    if (options.save_directory) {
        prepare_directory(options.save_directory);
    }
    compute(compilation, graph, tensors, tensors + ports.input_count);
    ANeuralNetworksCompilation_free(compilation);
    if (program.refusal) {
        fprintf(stderr, "run: it succeeded, though the capture recorded %s\n", program.refusal);
    }
    if (options.save_directory) {
        save_tensors(options.save_directory, graph, &options.devices, tensors);
    }
    save_outputs(tensors + ports.input_count, ports);
    free_tensors(tensors, ports);
    release(graph);
    return EXIT_SUCCESS;
}
