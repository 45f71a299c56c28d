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

/* Gives the space mappings of its own, with room to split one in three on either side. */
static void make_room(AddressSpace *space)
{
    if (!space->sharers && space->spare_before >= 2 && space->spare_after >= 2)
        return;
    uint32_t spare = space->count / 4 + 4;
    AddressSpace own = {
        .mappings = g_new(Mapping, space->count + 2 * (size_t)spare) + spare,
        .count = space->count,
        .spare_before = spare,
        .spare_after = spare,
    };
    if (space->count)
        memcpy(own.mappings, space->mappings, space->count * sizeof(Mapping));
    address_space_clear(space);
    *space = own;
}

/* Turns the places [first, after) into `count` places. The shorter side moves, since the kernel
 * hands out addresses downwards, and a runtime's own heap grows upwards. */
static void resize_range(AddressSpace *space, uint32_t first, uint32_t after, uint32_t count)
{
    int64_t growth = (int64_t)count - (after - first);
    if (first < space->count - after) {
        memmove(space->mappings - growth, space->mappings, first * sizeof(Mapping));
        space->mappings -= growth;
        space->spare_before = (uint32_t)(space->spare_before - growth);
    } else {
        memmove(space->mappings + first + count, space->mappings + after,
                (space->count - after) * sizeof(Mapping));
        space->spare_after = (uint32_t)(space->spare_after - growth);
    }
    space->count = (uint32_t)(space->count + growth);
}

void address_space_map(AddressSpace *space, const Mapping *mapping)
{
    if (mapping->end <= mapping->start)
        return;
    make_room(space);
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

    resize_range(space, first, after, count);
    memcpy(space->mappings + first, pieces, count * sizeof(Mapping));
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
        if (space->mappings)
            g_free(space->mappings - space->spare_before);
        g_free(space->sharers);
    }
    *space = (AddressSpace){0};
}

const Mapping *address_space_search(AddressSpace *space, uint64_t address)
{
    uint32_t index = first_ending_after(space, address);
    if (index == space->count || address < space->mappings[index].start)
        return NULL;
    space->last_found = index;
    return &space->mappings[index];
}

void address_space_mark_objects(const AddressSpace *space)
{
    for (uint32_t i = 0; i < space->count; i++)
        object_mark(space->mappings[i].object);
}
