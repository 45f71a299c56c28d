#include "unit.h"

#include "target/address_space.h"

enum {
    ADDRESSES = 2000,
    STEPS = 3000,
};

/* Each offset is that of the mapping which came last, or 0 where there is none. */
static void assert_agrees(AddressSpace *space, const uint64_t *offsets)
{
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const Mapping *found = address_space_find(space, address);
        assert_int_equal(found ? mapping_offset(found, address) : 0, offsets[address]);
    }
}

static void agrees_with_an_array(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    AddressSpace space = {0};
    AddressSpace copy = {0};
    uint64_t offsets[ADDRESSES] = {0};
    uint64_t copied[ADDRESSES] = {0};
    for (uint64_t step = 1; step <= STEPS; step++) {
        uint64_t start = g_rand_int(random) % ADDRESSES;
        uint64_t size = g_rand_int(random) % (step % 100 ? 5 : 400);
        Mapping mapping = {start, MIN(start + size, ADDRESSES), step * ADDRESSES};
        address_space_map(&space, &mapping);
        for (uint64_t address = start; address < mapping.end; address++)
            offsets[address] = mapping.offset + address - start;
        if (step % 250 == 0) {
            assert_agrees(&space, offsets);
            assert_agrees(&copy, copied);
            address_space_clear(&copy);
            address_space_copy(&copy, &space);
            memcpy(copied, offsets, sizeof offsets);
        }
    }
    address_space_clear(&space);
    address_space_clear(&copy);
}

static void descending_maps_leave_the_others_in_place(void **state)
{
    AddressSpace space = {0};
    const Mapping *highest = NULL;
    unsigned moves = 0;
    for (uint64_t end = STEPS; end > 0; end--) {
        address_space_map(&space, &(Mapping){end - 1, end});
        moves += address_space_find(&space, STEPS - 1) != highest;
        highest = address_space_find(&space, STEPS - 1);
    }
    assert_int_equal(space.count, STEPS);
    assert_in_range(moves, 1, STEPS / 50);
    address_space_clear(&space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_an_array),
        cmocka_unit_test(descending_maps_leave_the_others_in_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
