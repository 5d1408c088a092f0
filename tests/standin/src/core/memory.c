#include "core/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#define ALIGNMENT_BYTES 256
#define GUARD_BYTES MIB
#define RESERVE (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

static Allocation *allocations;

static size_t round_up(size_t value, size_t unit) {
    return (value + unit - 1) / unit * unit;
}

static bool map_pages(Allocation *allocation) {
    size_t bytes = allocation->page_bytes;
    char *region = mmap(NULL, bytes + 2 * GUARD_BYTES, PROT_NONE, RESERVE, -1, 0);
    char *view = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (region == MAP_FAILED || view == MAP_FAILED)
        return false;
    allocation->view = view;
    // An old size of 0 asks for a second mapping of the same pages.
    allocation->pages = mremap(view, 0, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, region + GUARD_BYTES);
    if (allocation->pages == MAP_FAILED)
        return false;
    return allocation->kind != MEMORY_DEVICE || mprotect(allocation->pages, bytes, PROT_NONE) == 0;
}

Allocation *memory_allocate(Device *device, MemoryKind kind, size_t bytes) {
    size_t charged = kind == MEMORY_PINNED ? 0 : bytes;
    if (charged > device->total_bytes - device->used_bytes)
        return NULL;
    Allocation *allocation = malloc(sizeof *allocation);
    *allocation = (Allocation){.next = allocations, .kind = kind, .device = device, .bytes = bytes};
    allocation->page_bytes = round_up(bytes, getpagesize());
    if (!map_pages(allocation)) {
        free(allocation);
        return NULL;
    }
    allocation->address =
        allocation->pages + allocation->page_bytes - round_up(bytes, ALIGNMENT_BYTES);
    size_t chunks = allocation->page_bytes / CHUNK_BYTES + 1;
    allocation->due = malloc(chunks * sizeof *allocation->due);
    for (size_t chunk = 0; chunk < chunks; chunk++)
        allocation->due[chunk] = POISON;
    allocations = allocation;
    device->used_bytes += charged;
    if (kind != MEMORY_DEVICE)
        memory_open(allocation->address, bytes); // The host may read these at any time.
    return allocation;
}

void memory_release(Allocation *allocation) {
    Allocation **link = &allocations;
    while (*link != allocation)
        link = &(*link)->next;
    *link = allocation->next;
    if (allocation->kind != MEMORY_PINNED)
        allocation->device->used_bytes -= allocation->bytes;
    munmap(allocation->view, allocation->page_bytes);
    // The addresses stay reserved, so a use after free cannot land in a later allocation.
    mmap(allocation->pages, allocation->page_bytes, PROT_NONE, RESERVE | MAP_FIXED, -1, 0);
    free(allocation->due);
    free(allocation);
}

Allocation *memory_find(const void *address) {
    for (Allocation *allocation = allocations; allocation; allocation = allocation->next)
        if ((uintptr_t)address - (uintptr_t)allocation->address < allocation->bytes)
            return allocation;
    return NULL;
}

bool memory_check(const Device *device, const char *name, const void *address, size_t bytes) {
    const Allocation *allocation = memory_find(address);
    if (!allocation || allocation->kind == MEMORY_PINNED)
        return refuse(false, "%s (%p) is not in device memory", name, address);
    if (allocation->kind == MEMORY_DEVICE && allocation->device != device)
        return refuse(false, "%s is on device %d, but the work is for device %d", name,
                      allocation->device->ordinal, device->ordinal);
    size_t room = allocation->address + allocation->bytes - (const char *)address;
    if (bytes > room)
        return refuse(false, "%s needs %zu bytes, but its allocation ends after %zu", name, bytes,
                      room);
    return true;
}

char *memory_open(const void *address, size_t bytes) {
    Allocation *allocation = memory_find(address);
    if (!allocation)
        return (char *)address;
    size_t offset = (const char *)address - allocation->pages;
    for (size_t chunk = offset / CHUNK_BYTES; chunk * CHUNK_BYTES < offset + bytes; chunk++) {
        size_t start = chunk * CHUNK_BYTES;
        if (allocation->due[chunk] != NOTHING_DUE)
            memset(allocation->view + start, allocation->due[chunk],
                   LESSER(CHUNK_BYTES, allocation->page_bytes - start));
        allocation->due[chunk] = NOTHING_DUE;
    }
    return allocation->view + offset;
}

void memory_fill(const void *address, int value, size_t bytes) {
    Allocation *allocation = memory_find(address);
    size_t offset = (const char *)address - allocation->pages, end = offset + bytes;
    while (offset < end) {
        size_t length = LESSER(end - offset, CHUNK_BYTES - offset % CHUNK_BYTES);
        if (length == CHUNK_BYTES && allocation->kind == MEMORY_DEVICE)
            allocation->due[offset / CHUNK_BYTES] = value & 0xff;
        else
            memset(memory_open(allocation->pages + offset, length), value, length);
        offset += length;
    }
}

bool memory_expose(const Device *device, const void *address) {
    Allocation *allocation = memory_find(address);
    if (!allocation || allocation->kind != MEMORY_DEVICE || allocation->device != device)
        return false;
    memory_open(address, 1);
    allocation->exposed = true;
    size_t start = ((const char *)address - allocation->pages) / CHUNK_BYTES * CHUNK_BYTES;
    size_t bytes = LESSER(CHUNK_BYTES, allocation->page_bytes - start);
    return mprotect(allocation->pages + start, bytes, PROT_READ | PROT_WRITE) == 0;
}

static bool slack_is_intact(const Allocation *allocation) {
    size_t end = allocation->address + allocation->bytes - allocation->pages;
    if (allocation->due[(allocation->page_bytes - 1) / CHUNK_BYTES] != NOTHING_DUE)
        return true;
    for (size_t offset = end; offset < allocation->page_bytes; offset++)
        if ((unsigned char)allocation->view[offset] != POISON)
            return false;
    return true;
}

bool memory_conceal(void) {
    bool intact = true;
    for (Allocation *allocation = allocations; allocation; allocation = allocation->next)
        if (allocation->exposed) {
            mprotect(allocation->pages, allocation->page_bytes, PROT_NONE);
            allocation->exposed = false;
            intact &= slack_is_intact(allocation);
        }
    return intact;
}
