// Runs the model once: run INPUT.raw... OUTPUT.raw...
#include <stdlib.h>
#include <string.h>

#include "call.h"

static void load_input(Tensor* input, const Port* port) {
    if (port->omissible) {
        input->buffer = read_file(input->path);
        if (input->buffer.size) {
            fail("%s must be empty, since %s was omitted", input->path, port->description);
        }
        return;
    }
    read_input(input, port, port->usual_dims, true);
    const Shape fixed = shape_of(port->usual_dims);
    if (memcmp(&fixed, &input->shape, sizeof fixed) != 0) {
        fail("%s has a fixed shape; export the model again for another", port->description);
    }
}

static Buffer allocate_output(const Port* port) {
    uint32_t unknown;
    return allocate(known_elements(shape_of(port->usual_dims), &unknown) * port->element_size);
}

int main(int argc, char** argv) {
    answer_help(argc, argv, ports);
    Tensor *tensors = parse_arguments(argv + 1, ports), *outputs = tensors + ports.input_count;
    for (uint32_t i = 0; i < ports.input_count; i++) {
        load_input(&tensors[i], &ports.inputs[i]);
    }
    for (uint32_t i = 0; i < ports.output_count; i++) {
        outputs[i].buffer = allocate_output(&ports.outputs[i]);
    }
    call_model(tensors);
    save_outputs(outputs, ports);
    free_tensors(tensors, ports);
    return EXIT_SUCCESS;
}
