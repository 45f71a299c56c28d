#include "target/address_space.h"

/* The index of the first mapping that ends after `address`. */
static uint32_t first_ending_after(const AddressSpace *space, uint64_t address)
{
    uint32_t low = 0;
    uint32_t high = space->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (space->mappings[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void stop_sharing(AddressSpace *space)
{
    if (!space->sharers)
        return;
    AddressSpace own = {
        .mappings = g_memdup2(space->mappings, space->count * sizeof(Mapping)),
        .count = space->count,
        .capacity = space->count,
    };
    address_space_clear(space);
    *space = own;
}

void address_space_map(AddressSpace *space, const Mapping *mapping)
{
    if (mapping->end <= mapping->start)
        return;
    stop_sharing(space);
    uint32_t first = first_ending_after(space, mapping->start);
    uint32_t after = first;
    while (after < space->count && space->mappings[after].start < mapping->end)
        after++;

    Mapping pieces[3];
    uint32_t count = 0;
    if (first < after && space->mappings[first].start < mapping->start) {
        pieces[count] = space->mappings[first];
        pieces[count++].end = mapping->start;
    }
    pieces[count++] = *mapping;
    if (first < after && space->mappings[after - 1].end > mapping->end) {
        Mapping rest = space->mappings[after - 1];
        rest.offset = mapping_offset(&rest, mapping->end);
        rest.start = mapping->end;
        pieces[count++] = rest;
    }

    uint32_t total = space->count - (after - first) + count;
    if (total > space->capacity || !space->mappings) {
        space->capacity = total * 2;
        space->mappings = g_renew(Mapping, space->mappings, space->capacity);
    }
    memmove(space->mappings + first + count, space->mappings + after,
            (space->count - after) * sizeof(Mapping));
    memcpy(space->mappings + first, pieces, count * sizeof(Mapping));
    space->count = total;
    space->last_found = first;
}

void address_space_copy(AddressSpace *copy, AddressSpace *space)
{
    if (!space->sharers)
        space->sharers = g_memdup2(&(uint32_t){1}, sizeof(uint32_t));
    ++*space->sharers;
    *copy = *space;
}

void address_space_clear(AddressSpace *space)
{
    if (!space->sharers || --*space->sharers == 0) {
        g_free(space->mappings);
        g_free(space->sharers);
    }
    *space = (AddressSpace){0};
}

const Mapping *address_space_find(AddressSpace *space, uint64_t address)
{
    if (space->count == 0)
        return NULL;
    const Mapping *mapping = &space->mappings[space->last_found];
    if (address >= mapping->start && address < mapping->end)
        return mapping;
    uint32_t index = first_ending_after(space, address);
    if (index == space->count || address < space->mappings[index].start)
        return NULL;
    space->last_found = index;
    return &space->mappings[index];
}
