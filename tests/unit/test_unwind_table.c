/* The table of a real ELF file, this program, after damage to its headers and its CFI. */
#include "unit.h"

#include "core/unwind_step.h"
#include "object/frame_section.h"
#include "object/unwind_table.h"

#include <gelf.h>

typedef struct {
    size_t start;
    size_t size;
} Range;

typedef enum {
    RANGE_HEADERS,
    RANGE_INDEX,
    RANGE_ENTRIES,
    RANGE_CODE,
    RANGE_COUNT,
} RangeName;

static void find_ranges(char *image, size_t size, Range *ranges)
{
    Elf *elf = elf_memory(image, size);
    FrameSection frames;
    frame_section_init_eh(&frames, elf);
    ranges[RANGE_HEADERS] = (Range){0, 1024};
    ranges[RANGE_ENTRIES] =
        (Range){(size_t)((const char *)frames.section.bytes - image), frames.section.size};
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type == PT_GNU_EH_FRAME)
            ranges[RANGE_INDEX] = (Range){segment.p_offset, segment.p_filesz};
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X))
            ranges[RANGE_CODE] = (Range){segment.p_offset, segment.p_filesz};
    }
    frame_section_clear(&frames);
    elf_end(elf);
}

static void expect_order(void *data, uint64_t offset, const UnwindRule *rule)
{
    uint64_t *least = data;
    assert_true(offset >= *least);
    *least = offset + 1;
}

/* How many of a thousand places in the code lead to a caller. */
static unsigned count_steps(char *image, size_t size, Range code)
{
    uint8_t stack[4096];
    memset(stack, 1, sizeof stack);
    Elf *elf = elf_memory(image, size);
    UnwindTable *table = unwind_table_new(elf, NULL, NULL, NULL);
    unsigned steps = 0;
    for (size_t i = 0; i < 1000; i++) {
        uint64_t offset = code.start + code.size * i / 1000;
        const UnwindRule *rule = unwind_table_find_rule(table, offset, i % 2);
        if (!rule)
            continue;
        UnwindState state = {
            unwind_table_cpu(table), {stack, 0, sizeof stack}, .known = UINT64_MAX};
        UnwindEnd end;
        steps += unwind_step(rule, &state, &end);
    }
    uint64_t least = 0;
    if (unwind_table_cpu(table))
        unwind_table_list_rows(table, 0, size, expect_order, &least);
    assert_true(least <= size);
    unwind_table_free(table);
    elf_end(elf);
    return steps;
}

static void a_damaged_file_is_survived(void **state)
{
    g_autofree char *sound = NULL;
    size_t size;
    assert_true(g_file_get_contents("/proc/self/exe", &sound, &size, NULL));
    Range ranges[RANGE_COUNT] = {0};
    find_ranges(sound, size, ranges);
    unsigned sound_steps = count_steps(sound, size, ranges[RANGE_CODE]);

    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned changed[RANGE_CODE] = {0};
    for (int round = 0; round < 150; round++) {
        RangeName name = round % RANGE_CODE;
        g_autofree char *image = g_memdup2(sound, size);
        for (size_t i = 0; i < ranges[name].size / 40 + 1; i++)
            image[ranges[name].start +
                  (size_t)g_rand_int_range(random, 0, (int)ranges[name].size)] =
                (char)g_rand_int(random);
        changed[name] += count_steps(image, size, ranges[RANGE_CODE]) != sound_steps;
    }
    /* Each kind of damage reached what the table reads. */
    for (RangeName name = 0; name < RANGE_CODE; name++)
        assert_true(changed[name] > 0);
}

int main(void)
{
    elf_version(EV_CURRENT);
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_damaged_file_is_survived)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
