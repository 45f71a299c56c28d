#include "unit.h"

#include "base/arena.h"
#include "base/diagnostics.h"
#include "base/table.h"
#include "core/cursor.h"

/* Few distinct hashes make long runs, which removal has to mend. */
static uint64_t poor_hash(uint32_t key)
{
    return 1000 + key % 37;
}

TABLE_DEFINE(Numbers, numbers, uint32_t, uint32_t, poor_hash, TABLE_SAME)

static void table_agrees_with_an_array(void **state)
{
    enum {
        KEYS = 600
    };
    uint32_t expected[KEYS] = {0};
    g_auto(Numbers) table = {0};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (uint32_t step = 1; step < 50000; step++) {
        uint32_t key = (uint32_t)g_rand_int_range(random, 0, KEYS);
        const uint32_t *found = numbers_find(&table, key);
        assert_int_equal(found ? *found : 0, expected[key]);
        if (g_rand_boolean(random)) {
            numbers_insert(&table, key, NULL)->value = step;
            expected[key] = step;
        } else {
            assert_int_equal(numbers_remove(&table, key), expected[key] != 0);
            expected[key] = 0;
        }
    }
}

static void arena_keeps_what_it_gave(void **state)
{
    g_auto(Arena) arena = {0};
    const char *first = arena_string(&arena, "first");
    const uint8_t *large = arena_alloc(&arena, 5 << 20);
    assert_int_equal(large[(5 << 20) - 1], 0);
    assert_int_equal((uintptr_t)arena_alloc(&arena, 3) % 8, 0);
    assert_string_equal(first, "first");
}

static void notices_come_once(void **state)
{
    g_autoptr(Diagnostics) diagnostics = diagnostics_new();
    diagnostics_add(diagnostics, "lost %d", 1);
    diagnostics_add(diagnostics, "lost 1");
    assert_string_equal(diagnostics_next(diagnostics), "lost 1");
    assert_null(diagnostics_next(diagnostics));
}

static void cursor_reads_either_byte_order(void **state)
{
    const uint8_t bytes[] = {1, 2, 3, 4, 0xe5, 0x8e, 0x26, 0x7f, 'a', 0};
    Cursor cursor = cursor_make(bytes, sizeof bytes, !HOST_IS_BIG_ENDIAN);
    assert_int_equal(cursor_u32(&cursor), 0x01020304);
    assert_int_equal(cursor_uleb(&cursor), 624485);
    assert_true(cursor_sleb(&cursor) == -1);
    assert_string_equal(cursor_string(&cursor), "a");
    assert_false(cursor.failed);
}

static void cursor_failure_is_sticky(void **state)
{
    const uint8_t bytes[] = {1, 2, 3, 4};
    Cursor cursor = cursor_make(bytes, sizeof bytes, false);
    assert_null(cursor_array(&cursor, UINT64_C(1) << 61, 8));
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);

    cursor = cursor_make(bytes, sizeof bytes, false);
    assert_string_equal(cursor_string(&cursor), "");
    assert_true(cursor.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(table_agrees_with_an_array),
        cmocka_unit_test(arena_keeps_what_it_gave),
        cmocka_unit_test(notices_come_once),
        cmocka_unit_test(cursor_reads_either_byte_order),
        cmocka_unit_test(cursor_failure_is_sticky),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
