/* A Cortex-M board under an emulator or a debugger, whose standard streams it uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Gives false if the stream has ended, which is an error unless `may_end`. */
bool board_read(void* data, size_t bytes, bool may_end);
void board_write(const void* data, size_t bytes);
_Noreturn void board_fail(const char* message);
