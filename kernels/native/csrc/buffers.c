#include "buffers.h"

#include <stdlib.h>

#include "platform.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#endif

#define HUGE_PAGE ((size_t)2 << 20)
#define SLOTS 64

/* Lies just before its buffer. */
typedef struct {
    void *allocation;
    size_t capacity, size;
} Header;

static struct {
    Lock lock;
    size_t limit, bytes;
    int count;
    Header *freed[SLOTS]; /* Oldest first. */
} cache;

static size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

static Header *take_slot(int slot) {
    Header *header = cache.freed[slot];
    cache.bytes -= header->capacity;
    cache.count--;
    memmove(cache.freed + slot, cache.freed + slot + 1, (size_t)(cache.count - slot) * sizeof(Header *));
    return header;
}

static void evict_down_to(size_t bytes, int count) {
    while (cache.bytes > bytes || cache.count > count) free(take_slot(0)->allocation);
}

/* The newest fit, as it is the likeliest to be in the processor's cache. A small result never pins a large buffer. */
static Header *reuse(size_t capacity) {
    Header *found = NULL;
    lock_acquire(&cache.lock);
    for (int slot = cache.count - 1; slot >= 0 && !found; slot--) {
        size_t offered = cache.freed[slot]->capacity;
        if (offered >= capacity && offered - capacity <= capacity / 4) found = take_slot(slot);
    }
    lock_release(&cache.lock);
    return found;
}

static Header *allocate(size_t capacity, size_t alignment) {
    size_t padded = sizeof(Header) + alignment + capacity;
    char *allocation = malloc(padded);
    if (!allocation) {
        lock_acquire(&cache.lock);
        evict_down_to(0, 0);
        lock_release(&cache.lock);
        if (!(allocation = malloc(padded))) return NULL;
    }
    Header *header = (Header *)round_up((uintptr_t)allocation + sizeof(Header), alignment) - 1;
    *header = (Header){allocation, capacity, 0};
    if (alignment == HUGE_PAGE) advise_huge_pages(header + 1, capacity);
    ASAN_POISON_MEMORY_REGION(header + 1, (size_t)(allocation + padded - (char *)(header + 1)));
    return header;
}

void *buffer_new(size_t size) {
    if (size > SIZE_MAX / 2 - 4 * HUGE_PAGE) return NULL;
    size_t alignment = size >= HUGE_PAGE ? HUGE_PAGE : CACHE_LINE;
    size_t capacity = round_up(size, size >= LARGE_BUFFER ? GREATER(alignment, LARGE_BUFFER / 4) : alignment);
    Header *header = capacity >= LARGE_BUFFER ? reuse(capacity) : NULL;
    if (!header && !(header = allocate(capacity, alignment))) return NULL;
    header->size = size;
    ASAN_UNPOISON_MEMORY_REGION(header + 1, size);
    return header + 1;
}

void buffer_free(void *buffer) {
    if (!buffer) return;
    Header *header = (Header *)buffer - 1;
    ASAN_POISON_MEMORY_REGION(buffer, header->capacity);
    bool kept = false;
    if (header->capacity >= LARGE_BUFFER) {
        lock_acquire(&cache.lock);
        if ((kept = header->capacity <= cache.limit)) {
            evict_down_to(cache.limit - header->capacity, SLOTS - 1);
            cache.freed[cache.count++] = header;
            cache.bytes += header->capacity;
        }
        lock_release(&cache.lock);
    }
    if (!kept) free(header->allocation);
}

void *buffer_resize(void *buffer, size_t size) {
    void *resized = buffer_new(size);
    if (resized && buffer) {
        memcpy(resized, buffer, LESSER(size, ((Header *)buffer - 1)->size));
        buffer_free(buffer);
    }
    return resized;
}

void buffers_set_limit(size_t bytes) {
    lock_acquire(&cache.lock);
    cache.limit = bytes;
    evict_down_to(bytes, SLOTS);
    lock_release(&cache.lock);
}

size_t buffers_cached_bytes(void) {
    lock_acquire(&cache.lock);
    size_t bytes = cache.bytes;
    lock_release(&cache.lock);
    return bytes;
}

static void hold_cache(void) { lock_acquire(&cache.lock); }
static void release_cache(void) { lock_release(&cache.lock); }

void buffers_init(void) {
    lock_init(&cache.lock);
    on_fork(hold_cache, release_cache, release_cache);
}
