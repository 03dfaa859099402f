/* An allocator that keeps large freed buffers for reuse, which spares their page faults. Thread-safe. */
#ifndef OPREG_BUFFERS_H
#define OPREG_BUFFERS_H

#include "compiler.h"

/* Below this size malloc reuses memory well by itself. */
#define LARGE_BUFFER (128 * 1024)

void buffers_init(void);
void buffers_set_limit(size_t bytes);
size_t buffers_cached_bytes(void);

/* Like malloc, realloc and free. Buffers start on a cache line. */
void *buffer_new(size_t size);
void *buffer_resize(void *buffer, size_t size);
void buffer_free(void *buffer);

#endif
