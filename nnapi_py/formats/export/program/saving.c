#define _XOPEN_SOURCE 700

#include "saving.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "compute.h"
#include "outputs.h"

static const char INDEX_NAME[] = "tensors.txt";
static const char HEADING[] = "nnapi-py tensors 1\n";

// The files to write, and the text of the index that lists them.
typedef struct {
    const char* directory;
    Output* files;
    size_t count;
    FILE* index;
} Listing;

static char* path_in(const char* directory, const char* name) {
    const Buffer path = allocate(strlen(directory) + strlen(name) + 2);
    snprintf(path.data, path.size, "%s/%s", directory, name);
    return path.data;
}

static bool has_index(const char* directory) {
    char* path = path_in(directory, INDEX_NAME);
    FILE* file = fopen(path, "rb");
    char line[sizeof HEADING];
    const bool found = file && fgets(line, sizeof line, file) && strcmp(line, HEADING) == 0;
    if (file) {
        fclose(file);
    }
    free(path);
    return found;
}

void prepare_directory(const char* directory) {
    DIR* entries = mkdir(directory, 0777) == 0 || errno == EEXIST ? opendir(directory) : NULL;
    if (!entries) {
        fail("cannot save in %s: %s", directory, strerror(errno));
    }
    bool empty = true;
    for (const struct dirent* entry; empty && (entry = readdir(entries));) {
        empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    }
    closedir(entries);
    if (!empty && !has_index(directory)) {
        fail("%s holds other files; save in a new directory", directory);
    }
}

static void list_tensor(Listing* listing, const char* kind, uint32_t number, const Tensor* tensor) {
    char name[32];
    snprintf(name, sizeof name, "%s_%u.raw", kind, number);
    fprintf(listing->index, "%s [", name);
    for (uint32_t i = 0; i < tensor->shape.rank; i++) {
        fprintf(listing->index, "%s%u", i ? "," : "", tensor->shape.dims[i]);
    }
    fputs("]\n", listing->index);
    listing->files[listing->count++] = (Output){path_in(listing->directory, name), tensor->buffer};
}

static void write_directory(const char* directory, const Graph* graph, const Devices* chosen,
                            const Tensor* tensors, List operands, const Tensor* results) {
    const size_t count = graph->inputs.count + graph->outputs.count + operands.count + 1;
    char* text = NULL;
    size_t length = 0;
    Listing listing = {directory, allocate(count * sizeof(Output)).data, 0,
                       open_memstream(&text, &length)};
    if (!listing.index) {
        fail("cannot list the tensors: %s", strerror(errno));
    }
    fprintf(listing.index, "%smodel %s\nrelaxed %d\n", HEADING, graph->digest, graph->relaxed);
    for (uint32_t i = 0; i < chosen->count; i++) {
        fprintf(listing.index, "device %s\n", device_name(chosen->items[i]));
    }
    for (uint32_t i = 0; i < graph->inputs.count; i++) {
        list_tensor(&listing, "input", i, &tensors[i]);
    }
    for (uint32_t i = 0; i < graph->outputs.count; i++) {
        list_tensor(&listing, "output", i, &tensors[graph->inputs.count + i]);
    }
    for (uint32_t i = 0; i < operands.count; i++) {
        list_tensor(&listing, "operand", operands.items[i], &results[i]);
    }
    if (fclose(listing.index) != 0) {
        fail("cannot list the tensors: %s", strerror(errno));
    }
    listing.files[listing.count++] = (Output){path_in(directory, INDEX_NAME), {text, length}};
    for (size_t i = 0; i < listing.count; i++) {
        for (uint32_t input = 0; input < graph->inputs.count; input++) {
            require_different_files(tensors[input].path, listing.files[i].path);
        }
    }
    write_outputs(listing.files, listing.count);
    for (size_t i = 0; i < listing.count; i++) {
        free((char*)listing.files[i].path);
    }
    free(listing.files);
    free(text);
}

// The caller frees the items.
static List results_of(const Graph* graph) {
    uint32_t* items = allocate(graph->operand_count * sizeof(uint32_t)).data;
    uint32_t count = 0;
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        const List outputs = graph->operations[i].outputs;
        for (uint32_t k = 0; k < outputs.count; k++) {
            items[count++] = outputs.items[k];
        }
    }
    return (List){count, items};
}

// NNAPI shows no temporary, so this runs a copy of the model in which every result is an output.
void save_tensors(const char* directory, const Graph* graph, const Devices* chosen,
                  const Tensor* tensors) {
    Graph exposed = *graph;
    exposed.built = NULL;
    exposed.outputs = results_of(graph);
    Tensor* results = allocate(exposed.outputs.count * sizeof(Tensor)).data;
    ANeuralNetworksCompilation* compilation = compile(&exposed, chosen);
    compute(compilation, &exposed, tensors, results);
    ANeuralNetworksCompilation_free(compilation);
    ANeuralNetworksModel_free(exposed.built);

    write_directory(directory, graph, chosen, tensors, exposed.outputs, results);
    for (uint32_t i = 0; i < exposed.outputs.count; i++) {
        free(results[i].buffer.data);
    }
    free(results);
    free((uint32_t*)exposed.outputs.items);
}
