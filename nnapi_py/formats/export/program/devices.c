#include "devices.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "files.h"

// Up to level 5, the code of a feature level is an API level of Android.
enum { API_LEVEL_OFFSET = 26, LATER_LEVEL_OFFSET = 1000000 };

// NULL after the last.
static const ANeuralNetworksDevice* device_at(uint32_t index) {
    uint32_t count;
    ANeuralNetworksDevice* device = NULL;
    NNAPI(_getDeviceCount, &count);
    if (index < count) {
        NNAPI(_getDevice, index, &device);
    }
    return device;
}

const char* device_name(const ANeuralNetworksDevice* device) {
    const char* name;
    NNAPI(Device_getName, device, &name);
    return name;
}

void choose_device(Devices* chosen, const char* name) {
    if (chosen->count == MAX_DEVICES) {
        fail("at most %d devices can be chosen", MAX_DEVICES);
    }
    const ANeuralNetworksDevice* device;
    for (uint32_t i = 0; (device = device_at(i)); i++) {
        if (strcmp(device_name(device), name) == 0) {
            chosen->items[chosen->count++] = device;
            return;
        }
    }
    fail("there is no device '%s'; `run --devices` lists them", name);
}

// One flag for each operation. The caller frees them.
static bool* ask_support(Graph* graph, const Devices* devices, uint32_t* taken) {
    bool* supported = allocate(graph->operation_count * sizeof(bool)).data;
    NNAPI(Model_getSupportedOperationsForDevices, build(graph), devices->items, devices->count,
          supported);
    *taken = 0;
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        *taken += supported[i];
    }
    return supported;
}

static void print_refused(FILE* stream, const Graph* graph, const bool* supported) {
    for (uint32_t i = 0; i < graph->operation_count; i++) {
        if (!supported[i]) {
            fprintf(stream, "  not %s\n", graph->operations[i].name);
        }
    }
}

static void describe_device(const ANeuralNetworksDevice* device) {
    static const char* const type_names[] = {"unknown", "other", "CPU", "GPU", "accelerator"};
    int32_t type;
    int64_t level;
    const char* version;
    NNAPI(Device_getType, device, &type);
    NNAPI(Device_getFeatureLevel, device, &level);
    NNAPI(Device_getVersion, device, &version);
    level -= level > LATER_LEVEL_OFFSET ? LATER_LEVEL_OFFSET : API_LEVEL_OFFSET;
    printf("%s (%s, feature level %d, version %s)", device_name(device),
           type_names[(size_t)type < COUNT(type_names) ? type : 0], (int)level, version);
}

void list_devices(Graph* graph) {
    Devices one = {.count = 1};
    for (uint32_t i = 0; (one.items[0] = device_at(i)); i++) {
        uint32_t taken;
        bool* supported = ask_support(graph, &one, &taken);
        describe_device(one.items[0]);
        printf(" takes %u of %u operations\n", taken, graph->operation_count);
        if (taken) {
            print_refused(stdout, graph, supported);
        }
        free(supported);
    }
}

// Android refuses such a compilation too, but does not say why.
static void require_support(Graph* graph, const Devices* chosen) {
    uint32_t taken;
    bool* supported = ask_support(graph, chosen, &taken);
    if (taken < graph->operation_count) {
        fprintf(stderr, "run: the chosen devices take %u of %u operations\n", taken,
                graph->operation_count);
        print_refused(stderr, graph, supported);
        fail("add --device=nnapi-reference to let that take the others");
    }
    free(supported);
}

ANeuralNetworksCompilation* compile(Graph* graph, const Devices* chosen) {
    ANeuralNetworksCompilation* compilation;
    if (chosen->count) {
        require_support(graph, chosen);
        NNAPI(Compilation_createForDevices, build(graph), chosen->items, chosen->count,
              &compilation);
    } else {
        NNAPI(Compilation_create, build(graph), &compilation);
    }
    NNAPI(Compilation_finish, compilation);
    return compilation;
}
