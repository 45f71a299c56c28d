/* What the BPF program would find in the store, against the table that it was filled from. */
#include "unit.h"

#include "base/descriptor.h"
#include "object/elf_file.h"
#include "unwind/bpf/row_store.h"
#include "unwind/bpf/stub.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <gnu/lib-names.h>
#include <link.h>

enum {
    TAG = 77,
    ROOMY = 1 << 18,
    TIGHT = 1 << 13, /* More than any stretch of libc needs, and far less than all of it. */
};

typedef struct {
    Program *program;
    RowStore *store;
    ElfFile *libc;
    UnwindTable *table;
} Fixture;

static void fixture_clear(Fixture *fixture)
{
    unwind_table_free(fixture->table);
    elf_file_free(fixture->libc);
    row_store_free(fixture->store);
    program_free(fixture->program);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fixture, fixture_clear)

static Fixture set_up(uint32_t row_limit)
{
    GError *error = NULL;
    Stub stub = STUB_NONE;
    bool is_possible = program_is_possible(&error) && stub_init(&stub, WALKER_HOOK_SAMPLE, &error);
    stub_clear(&stub);
    if (!is_possible) {
        print_message("# %s\n", error->message);
        g_error_free(error);
        skip();
    }
    Program *program = program_load(&(ProgramOptions){.row_limit = row_limit}, &error);
    assert_string_equal(error ? error->message : "", "");
    void *library = dlopen(LIBC_SO, RTLD_LAZY);
    struct link_map *map = NULL;
    assert_int_equal(dlinfo(library, RTLD_DI_LINKMAP, &map), 0);
    ElfFile *libc = elf_file_open(map->l_name, ELF_ACCESS_MAP);
    dlclose(library);
    return (Fixture){program, row_store_new(program), libc,
                     unwind_table_new(libc->elf, NULL, NULL, NULL)};
}

static bool find_stretch(const Fixture *fixture, uint64_t offset, Entry *entry)
{
    uint64_t code = entry_code((EntryKey){TAG, offset, ENTRY_STRETCH});
    for (uint32_t attempt = 0; attempt < SLOT_TRIES; attempt++) {
        const Slot *slot = &fixture->program->slots[slot_to_try(code, attempt)];
        *entry = slot->entry;
        if (slot->code == code || !slot->code)
            return slot->code == code;
    }
    return false;
}

static void ask_for_stretch(Fixture *fixture, uint64_t offset)
{
    EntryKey key = {TAG, offset, ENTRY_STRETCH};
    if (row_store_wants(fixture->store, &key))
        row_store_add(fixture->store, &key, fixture->table);
}

static void check_place(Fixture *fixture, uint64_t offset, uint16_t number)
{
    uint64_t address;
    uint64_t start;
    uint64_t end;
    bool has_cfi = elf_file_link_address(fixture->libc, offset, &address) &&
                   unwind_table_function_bounds(fixture->table, address, &start, &end);
    assert_int_equal(number != RULE_BY_PLACE, has_cfi);
    if (!has_cfi)
        return;
    const UnwindRule *rule = unwind_table_find_rule(fixture->table, offset, false);
    assert_int_equal(number == RULE_COPY, rule->kind == UNWIND_RULE_GENERAL);
    if (number != RULE_COPY)
        assert_memory_equal(&fixture->program->rules[number].rule, rule, sizeof *rule);
}

/* Both ends of each row. Returns how many rows there are, which is 0 if the stretch is absent. */
static uint32_t check_stretch(Fixture *fixture, uint64_t offset)
{
    Entry entry = {0};
    if (!find_stretch(fixture, offset, &entry))
        return 0;
    assert_in_range(entry.first + entry.count, 1, fixture->program->row_limit);
    const KernelRow *rows = fixture->program->rows + entry.first;
    assert_int_equal(rows[0].start, 0);
    for (uint32_t i = 0; i < entry.count; i++) {
        uint32_t end = i + 1 < entry.count ? rows[i + 1].start : STRETCH_SIZE;
        assert_true(rows[i].start < end);
        check_place(fixture, offset + rows[i].start, rows[i].rule);
        check_place(fixture, offset + end - 1, rows[i].rule);
    }
    return entry.count;
}

/* Asks for all of libc, and gives the number of its rows that are held in the end. */
static uint32_t fill(Fixture *fixture)
{
    for (uint64_t offset = 0; offset < fixture->libc->size; offset += STRETCH_SIZE)
        ask_for_stretch(fixture, offset);
    uint32_t count = 0;
    for (uint64_t offset = 0; offset < fixture->libc->size; offset += STRETCH_SIZE)
        count += check_stretch(fixture, offset);
    return count;
}

static void rows_give_the_rules_of_the_table(void **state)
{
    g_auto(Fixture) fixture = set_up(ROOMY);
    assert_true(fill(&fixture) > 2 * TIGHT);
    assert_int_equal(fixture.program->shared->epoch, 0);
    assert_false(row_store_wants(fixture.store, &(EntryKey){TAG, 0, ENTRY_STRETCH}));
}

static void a_full_store_starts_afresh(void **state)
{
    g_auto(Fixture) fixture = set_up(TIGHT);
    assert_in_range(fill(&fixture), 1, TIGHT);
    assert_true(fixture.program->shared->epoch > 0);
    assert_int_equal(check_stretch(&fixture, 0), 0);
}

static void entries_that_collide_are_all_kept(void **state)
{
    g_auto(Fixture) fixture = set_up(ROOMY);
    const uint64_t count = SLOT_COUNT / 4;
    for (uint64_t i = 0; i < count; i++)
        row_store_add(fixture.store, &(EntryKey){TAG, i * STRETCH_SIZE, ENTRY_STRETCH}, NULL);
    Entry entry = {0};
    for (uint64_t i = 0; i < count; i++) {
        assert_true(find_stretch(&fixture, i * STRETCH_SIZE, &entry));
        assert_int_equal(entry.first, i);
    }
    assert_false(find_stretch(&fixture, count * STRETCH_SIZE, &entry));
}

static void a_tag_follows_the_file_and_its_contents(void **state)
{
    g_auto(Fixture) fixture = set_up(TIGHT);
    g_autofree char *path = NULL;
    g_auto(Descriptor) file = g_file_open_tmp(NULL, &path, NULL);
    g_auto(Descriptor) again = open(path, O_RDONLY | O_CLOEXEC);
    g_auto(Descriptor) other = open(fixture.libc->path, O_RDONLY | O_CLOEXEC);
    g_unlink(path);
    assert_int_equal(pwrite(file, "a", 1, 0), 1);
    uint64_t tag = program_tag_file(fixture.program, file);
    assert_true(tag != TAG_NONE && tag != program_tag_file(fixture.program, other));
    struct stat before;
    fstat(file, &before);
    assert_int_equal(program_tag_file(fixture.program, again), tag);

    /* A file's time moves in ticks. */
    for (struct stat now = before; now.st_ctim.tv_nsec == before.st_ctim.tv_nsec &&
                                   now.st_ctim.tv_sec == before.st_ctim.tv_sec;
         fstat(file, &now))
        assert_int_equal(pwrite(file, "b", 1, 0), 1);
    assert_int_not_equal(program_tag_file(fixture.program, file), tag);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_give_the_rules_of_the_table),
        cmocka_unit_test(a_full_store_starts_afresh),
        cmocka_unit_test(entries_that_collide_are_all_kept),
        cmocka_unit_test(a_tag_follows_the_file_and_its_contents),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
