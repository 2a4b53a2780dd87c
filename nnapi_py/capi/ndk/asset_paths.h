/* Turns an asset's name into a descriptor, without ever leaving the directory NNAPI_PY_ASSETS. */
#ifndef NN_ASSET_PATHS_H
#define NN_ASSET_PATHS_H

#include <sys/types.h>

/* Opens a file or a directory for reading; `kind` is S_IFREG or S_IFDIR. Returns -1 if that
 * fails, and says why in the name of `function`, unless that is NULL. */
int nn_open_asset_path(const char* function, const char* name, mode_t kind);

#endif
