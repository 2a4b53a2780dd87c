/* The library of an older feature level exports only that level's functions, since clients tell
 * Android's version from the symbols that exist. Each function forwards to the whole library, so a
 * process has one runtime whichever of them it opens. */
#ifndef NN_OLDER_LEVEL_H
#define NN_OLDER_LEVEL_H

typedef void (*nn_function)(void);

/* The whole library's function of this name, which is then kept in `found`. If that library cannot
 * be loaded, this reports why and returns NULL. */
nn_function nn_whole_function(const char* name, _Atomic nn_function* found);

#endif
