/* Android's Neural Networks API, at feature level 8, as nnapi-py provides it on Linux.
 *
 * A program describes a Model, prepares it as a Compilation, and runs that through Executions.
 * Models, compilations and memory descriptions are set up, then finished; after that they cannot
 * change, and setters give BAD_STATE.
 *
 * A function that returns int returns a ResultCode. nnapi_py_last_error, in <nnapi_py.h>, says
 * why one failed. Every free accepts NULL. Durations are in nanoseconds. */
#ifndef ANDROID_NEURAL_NETWORKS_H
#define ANDROID_NEURAL_NETWORKS_H

#include "NeuralNetworksTypes.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Devices -------------------------------------------------------------------------------- */

/* Returns the runtime's FeatureLevelCode. */
int64_t ANeuralNetworks_getRuntimeFeatureLevel(void);

int ANeuralNetworks_getDeviceCount(uint32_t* numDevices);

/* devIndex counts from 0. An index gives the same device for the life of the process. */
int ANeuralNetworks_getDevice(uint32_t devIndex, ANeuralNetworksDevice** device);

/* The name is unique, and lives as long as the process. */
int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice* device, const char** name);

/* Gives a DeviceTypeCode. */
int ANeuralNetworksDevice_getType(const ANeuralNetworksDevice* device, int32_t* type);

/* The text identifies the driver's build, and lives as long as the process. */
int ANeuralNetworksDevice_getVersion(const ANeuralNetworksDevice* device, const char** version);

/* Gives a FeatureLevelCode, no higher than the runtime's. */
int ANeuralNetworksDevice_getFeatureLevel(const ANeuralNetworksDevice* device,
                                          int64_t* featureLevel);

/* Blocks until the device is ready for work. */
int ANeuralNetworksDevice_wait(const ANeuralNetworksDevice* device);

/* ---- Models --------------------------------------------------------------------------------- */

int ANeuralNetworksModel_create(ANeuralNetworksModel** model);

void ANeuralNetworksModel_free(ANeuralNetworksModel* model);

/* Operands are numbered from 0, in the order in which they are added. */
int ANeuralNetworksModel_addOperand(ANeuralNetworksModel* model,
                                    const ANeuralNetworksOperandType* type);

/* Makes an operand a constant. Up to 128 bytes are copied. A longer buffer is borrowed, and must
 * stay unchanged until the last execution of the model has ended. NULL with length 0 marks an
 * optional operand as omitted. */
int ANeuralNetworksModel_setOperandValue(ANeuralNetworksModel* model, int32_t index,
                                         const void* buffer, size_t length);

/* Makes an operand a constant whose bytes lie in a memory. They must stay unchanged. */
int ANeuralNetworksModel_setOperandValueFromMemory(ANeuralNetworksModel* model, int32_t index,
                                                   const ANeuralNetworksMemory* memory,
                                                   size_t offset, size_t length);

/* Makes an operand of type MODEL refer to a finished model. */
int ANeuralNetworksModel_setOperandValueFromModel(ANeuralNetworksModel* model, int32_t index,
                                                  const ANeuralNetworksModel* value);

/* Every TENSOR_QUANT8_SYMM_PER_CHANNEL operand needs this before the model is finished. */
int ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(
    ANeuralNetworksModel* model, int32_t index,
    const ANeuralNetworksSymmPerChannelQuantParams* channelQuant);

/* inputs and outputs hold the numbers of operands that have been added. Operations may come in
 * any order. */
int ANeuralNetworksModel_addOperation(ANeuralNetworksModel* model,
                                      ANeuralNetworksOperationType type, uint32_t inputCount,
                                      const uint32_t* inputs, uint32_t outputCount,
                                      const uint32_t* outputs);

/* Names the operands that executions supply and receive. Their positions in these two lists are
 * the indexes that executions use. */
int ANeuralNetworksModel_identifyInputsAndOutputs(ANeuralNetworksModel* model, uint32_t inputCount,
                                                  const uint32_t* inputs, uint32_t outputCount,
                                                  const uint32_t* outputs);

/* Lets devices compute TENSOR_FLOAT32 with as little range and precision as float16 has. */
int ANeuralNetworksModel_relaxComputationFloat32toFloat16(ANeuralNetworksModel* model, bool allow);

/* Checks the graph as a whole. If that fails, the model can only be freed. */
int ANeuralNetworksModel_finish(ANeuralNetworksModel* model);

/* For each operation of a finished model, in the order in which they were added, says whether
 * any of the devices can run it. */
int ANeuralNetworksModel_getSupportedOperationsForDevices(
    const ANeuralNetworksModel* model, const ANeuralNetworksDevice* const* devices,
    uint32_t numDevices, bool* supportedOps);

/* ---- Compilations --------------------------------------------------------------------------- */

/* The runtime chooses the devices. The model must be finished. */
int ANeuralNetworksCompilation_create(ANeuralNetworksModel* model,
                                      ANeuralNetworksCompilation** compilation);

/* Only these devices are used: finishing fails if an operation suits none of them. */
int ANeuralNetworksCompilation_createForDevices(ANeuralNetworksModel* model,
                                                const ANeuralNetworksDevice* const* devices,
                                                uint32_t numDevices,
                                                ANeuralNetworksCompilation** compilation);

void ANeuralNetworksCompilation_free(ANeuralNetworksCompilation* compilation);

/* Takes a PreferenceCode. */
int ANeuralNetworksCompilation_setPreference(ANeuralNetworksCompilation* compilation,
                                             int32_t preference);

/* Takes a PriorityCode. */
int ANeuralNetworksCompilation_setPriority(ANeuralNetworksCompilation* compilation, int priority);

/* Limits how long finishing may take; 0 means no limit. The compilation must have been created
 * for exactly one device. */
int ANeuralNetworksCompilation_setTimeout(ANeuralNetworksCompilation* compilation,
                                          uint64_t duration);

/* Lets devices keep their compiled form in cacheDir. The token, of 32 bytes, must differ between
 * models that differ. */
int ANeuralNetworksCompilation_setCaching(ANeuralNetworksCompilation* compilation,
                                          const char* cacheDir, const uint8_t* token);

/* Does the compiling. */
int ANeuralNetworksCompilation_finish(ANeuralNetworksCompilation* compilation);

/* These four give the alignment of a buffer, and the multiple to which its length should be
 * rounded up, that make executions fastest. Both are powers of two, in bytes. The compilation
 * must be finished. */
int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment);

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForInput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding);

int ANeuralNetworksCompilation_getPreferredMemoryAlignmentForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* alignment);

int ANeuralNetworksCompilation_getPreferredMemoryPaddingForOutput(
    const ANeuralNetworksCompilation* compilation, uint32_t index, uint32_t* padding);

/* ---- Executions ----------------------------------------------------------------------------- */

/* The compilation must be finished. */
int ANeuralNetworksExecution_create(ANeuralNetworksCompilation* compilation,
                                    ANeuralNetworksExecution** execution);

void ANeuralNetworksExecution_free(ANeuralNetworksExecution* execution);

/* Binds an input, once, to a buffer that is read at each computation. type may be NULL if the
 * model gives the whole shape; otherwise it fills in the unknown sizes, and must agree in all
 * else. NULL with length 0 omits an optional input. */
int ANeuralNetworksExecution_setInput(ANeuralNetworksExecution* execution, int32_t index,
                                      const ANeuralNetworksOperandType* type, const void* buffer,
                                      size_t length);

/* The same, from a memory. For one made from a MemoryDesc, offset and length must be 0. */
int ANeuralNetworksExecution_setInputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                const ANeuralNetworksOperandType* type,
                                                const ANeuralNetworksMemory* memory, size_t offset,
                                                size_t length);

/* Binds an output, once. Its shape may stay unknown; if the buffer then turns out too small, the
 * computation gives OUTPUT_INSUFFICIENT_SIZE. */
int ANeuralNetworksExecution_setOutput(ANeuralNetworksExecution* execution, int32_t index,
                                       const ANeuralNetworksOperandType* type, void* buffer,
                                       size_t length);

/* The same, into a memory. For one made from a MemoryDesc, offset and length must be 0. */
int ANeuralNetworksExecution_setOutputFromMemory(ANeuralNetworksExecution* execution, int32_t index,
                                                 const ANeuralNetworksOperandType* type,
                                                 const ANeuralNetworksMemory* memory, size_t offset,
                                                 size_t length);

/* Allows buffers that are longer than their tensors. Call it before binding any. */
int ANeuralNetworksExecution_enableInputAndOutputPadding(ANeuralNetworksExecution* execution,
                                                         bool enable);

/* Allows more than one computation, one after another, on the same buffers. */
int ANeuralNetworksExecution_setReusable(ANeuralNetworksExecution* execution, bool reusable);

/* Needs a compilation that was created for exactly one device. */
int ANeuralNetworksExecution_setMeasureTiming(ANeuralNetworksExecution* execution, bool measure);

/* Limits how long a computation may take; 0 means no limit. Needs a compilation that was created
 * for exactly one device. */
int ANeuralNetworksExecution_setTimeout(ANeuralNetworksExecution* execution, uint64_t duration);

/* Limits how long each WHILE may run. A duration above the maximum counts as the maximum. */
int ANeuralNetworksExecution_setLoopTimeout(ANeuralNetworksExecution* execution, uint64_t duration);

uint64_t ANeuralNetworks_getDefaultLoopTimeout(void);

uint64_t ANeuralNetworks_getMaximumLoopTimeout(void);

/* Computes, and returns when the outputs are ready. */
int ANeuralNetworksExecution_compute(ANeuralNetworksExecution* execution);

/* Starts computing, and returns at once. Waiting for the event gives the result. */
int ANeuralNetworksExecution_startCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksEvent** event);

/* The same, but the work begins when all the dependencies have happened, and fails if one fails.
 * duration limits the time from then on; 0 means no limit. The shapes of all outputs must be
 * known. */
int ANeuralNetworksExecution_startComputeWithDependencies(
    ANeuralNetworksExecution* execution, const ANeuralNetworksEvent* const* dependencies,
    uint32_t num_dependencies, uint64_t duration, ANeuralNetworksEvent** event);

/* After a computation, these two give the shape of an output. If it ended with
 * OUTPUT_INSUFFICIENT_SIZE they return that code, and still give the shape. */
int ANeuralNetworksExecution_getOutputOperandRank(ANeuralNetworksExecution* execution,
                                                  int32_t index, uint32_t* rank);

int ANeuralNetworksExecution_getOutputOperandDimensions(ANeuralNetworksExecution* execution,
                                                        int32_t index, uint32_t* dimensions);

/* After a computation, gives the time for a DurationCode, or UINT64_MAX if it was not measured. */
int ANeuralNetworksExecution_getDuration(const ANeuralNetworksExecution* execution,
                                         int32_t durationCode, uint64_t* duration);

/* ---- Bursts --------------------------------------------------------------------------------- */

/* The compilation must be finished. */
int ANeuralNetworksBurst_create(ANeuralNetworksCompilation* compilation,
                                ANeuralNetworksBurst** burst);

void ANeuralNetworksBurst_free(ANeuralNetworksBurst* burst);

/* Like ANeuralNetworksExecution_compute. The burst must be of the same compilation, and runs one
 * execution at a time. */
int ANeuralNetworksExecution_burstCompute(ANeuralNetworksExecution* execution,
                                          ANeuralNetworksBurst* burst);

/* ---- Events --------------------------------------------------------------------------------- */

/* Blocks until the event has happened, and returns the result of its work. Several threads may
 * wait at once. */
int ANeuralNetworksEvent_wait(ANeuralNetworksEvent* event);

/* Waits first for work that has not ended. */
void ANeuralNetworksEvent_free(ANeuralNetworksEvent* event);

/* The event happens when the descriptor becomes readable. The descriptor is duplicated, so the
 * caller still owns it. */
int ANeuralNetworksEvent_createFromSyncFenceFd(int sync_fence_fd, ANeuralNetworksEvent** event);

/* Gives a descriptor that becomes readable when the event happens. The caller must close it. */
int ANeuralNetworksEvent_getSyncFenceFd(const ANeuralNetworksEvent* event, int* sync_fence_fd);

/* ---- Memory --------------------------------------------------------------------------------- */

/* Maps size bytes of a file, from offset, as mmap does; protect takes its PROT_ flags. The
 * descriptor is duplicated, so the caller still owns it. */
int ANeuralNetworksMemory_createFromFd(size_t size, int protect, int fd, size_t offset,
                                       ANeuralNetworksMemory** memory);

/* Maps the bytes of a BLOB, from <android/hardware_buffer.h>, for reading and writing. */
int ANeuralNetworksMemory_createFromAHardwareBuffer(const AHardwareBuffer* ahwb,
                                                    ANeuralNetworksMemory** memory);

/* Allocates a memory for the roles of a finished description. It must be written, by an
 * execution or a copy, before it is read. */
int ANeuralNetworksMemory_createFromDesc(const ANeuralNetworksMemoryDesc* desc,
                                         ANeuralNetworksMemory** memory);

/* Copies the whole of one memory to another of the same size. */
int ANeuralNetworksMemory_copy(const ANeuralNetworksMemory* src, const ANeuralNetworksMemory* dst);

void ANeuralNetworksMemory_free(ANeuralNetworksMemory* memory);

int ANeuralNetworksMemoryDesc_create(ANeuralNetworksMemoryDesc** desc);

void ANeuralNetworksMemoryDesc_free(ANeuralNetworksMemoryDesc* desc);

/* These two declare that the memory will be a given input or output of a finished compilation.
 * frequency, above 0 and at most 1, hints at how often. */
int ANeuralNetworksMemoryDesc_addInputRole(ANeuralNetworksMemoryDesc* desc,
                                           const ANeuralNetworksCompilation* compilation,
                                           uint32_t index, float frequency);

int ANeuralNetworksMemoryDesc_addOutputRole(ANeuralNetworksMemoryDesc* desc,
                                            const ANeuralNetworksCompilation* compilation,
                                            uint32_t index, float frequency);

/* Fills in sizes that the roles leave unknown. */
int ANeuralNetworksMemoryDesc_setDimensions(ANeuralNetworksMemoryDesc* desc, uint32_t rank,
                                            const uint32_t* dimensions);

/* Needs at least one role. */
int ANeuralNetworksMemoryDesc_finish(ANeuralNetworksMemoryDesc* desc);

#ifdef __cplusplus
}
#endif

#endif
