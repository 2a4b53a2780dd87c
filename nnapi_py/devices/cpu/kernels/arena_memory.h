/* Memory for an arena, from the heap. The includer defines _GNU_SOURCE. */
#pragma once

#include <stdlib.h>
#include <sys/mman.h>

/* Whole huge pages are asked for, since a layer's blocks lie pages apart. NULL if there is none. */
static inline void* allocate_arena(size_t size) {
    enum { LINE = 64, HUGE_PAGE = 2 << 20 };
    void* memory;
    if (posix_memalign(&memory, size < HUGE_PAGE ? LINE : HUGE_PAGE, size)) return NULL;
    if (size >= HUGE_PAGE) madvise(memory, size / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    return memory;
}
