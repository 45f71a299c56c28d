/* What one process has mapped for execution, as of the record last applied. */
#pragma once

#include "object/object.h"

typedef struct {
    uint64_t start; /* Run-time addresses [start, end). */
    uint64_t end;
    uint64_t offset; /* The object's offset at `start`. */
    Object *object;
} Mapping;

/* A zeroed one is empty. */
typedef struct {
    Mapping *mappings; /* Sorted and disjoint. */
    uint32_t *sharers; /* How many spaces have those mappings; NULL if only this one ever did. */
    uint32_t count;
    uint32_t spare_before; /* Unused places on each side of the mappings. */
    uint32_t spare_after;
    uint32_t last_found;
} AddressSpace;

/* Whatever the new mapping overlaps is cut away, as mmap(2) does. */
void address_space_map(AddressSpace *space, const Mapping *mapping);

/* The two share their mappings until one changes, since most forks go straight on to exec. */
void address_space_copy(AddressSpace *copy, AddressSpace *space);
void address_space_clear(AddressSpace *space);

/* As `address_space_find`, without its short cut. */
const Mapping *address_space_search(AddressSpace *space, uint64_t address);

/* The mapping that holds `address`, or NULL. It lasts until the space next changes. */
static inline const Mapping *address_space_find(AddressSpace *space, uint64_t address)
{
    if (space->count == 0)
        return NULL;
    const Mapping *last = &space->mappings[space->last_found];
    return address >= last->start && address < last->end ? last
                                                         : address_space_search(space, address);
}

void address_space_mark_objects(const AddressSpace *space);

static inline uint64_t mapping_offset(const Mapping *mapping, uint64_t address)
{
    return address - mapping->start + mapping->offset;
}
