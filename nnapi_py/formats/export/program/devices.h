// The devices of the machine that the program runs on.
#ifndef DEVICES_H
#define DEVICES_H

#include "model.h"

enum { MAX_DEVICES = 16 };

// Without any, the runtime chooses.
typedef struct {
    uint32_t count;
    const ANeuralNetworksDevice* items[MAX_DEVICES];
} Devices;

const char* device_name(const ANeuralNetworksDevice* device);

// Each of these reports its failure and exits.
void choose_device(Devices* chosen, const char* name);
// Prints each device, and the operations that it does not take.
void list_devices(Graph* graph);
ANeuralNetworksCompilation* compile(Graph* graph, const Devices* chosen);

#endif
