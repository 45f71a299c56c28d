/* The file under test is this program, or a copy of it. */
#include "unit.h"

#include "object/object.h"

#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    char *folder;
    char *path;
    Diagnostics *diagnostics;
    ObjectStore *live;
    ObjectStore *later;
} Fixture;

static int find_offset(struct dl_phdr_info *program, size_t size, void *data)
{
    uint64_t *place = data;
    for (int i = 0; i < program->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &program->dlpi_phdr[i];
        uint64_t within = *place - program->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && within < segment->p_filesz) {
            *place = segment->p_offset + within;
            return 1;
        }
    }
    return 0;
}

static uint64_t own_offset(void)
{
    uint64_t place = (uintptr_t)find_offset;
    dl_iterate_phdr(find_offset, &place);
    return place;
}

static const char *name_at(Object *object, uint64_t offset)
{
    const Symbol *symbol = object_find_symbol(object, offset);
    return symbol ? symbol->name : "";
}

static int set_up(void **state)
{
    Fixture *fixture = *state = g_new0(Fixture, 1);
    fixture->folder = g_dir_make_tmp("sonde-test-XXXXXX", NULL);
    fixture->path = g_build_filename(fixture->folder, "copy", NULL);
    fixture->diagnostics = diagnostics_new();
    fixture->live =
        object_store_new(&(ObjectStoreOptions){.live = true, .diagnostics = fixture->diagnostics});
    fixture->later = object_store_new(&(ObjectStoreOptions){.diagnostics = fixture->diagnostics});
    g_autofree char *bytes = NULL;
    gsize size;
    return !g_file_get_contents("/proc/self/exe", &bytes, &size, NULL) ||
           !g_file_set_contents_full(fixture->path, bytes, (gssize)size, 0, 0600, NULL);
}

static int tear_down(void **state)
{
    Fixture *fixture = *state;
    object_store_free(fixture->live);
    object_store_free(fixture->later);
    diagnostics_free(fixture->diagnostics);
    unlink(fixture->path);
    rmdir(fixture->folder);
    g_free(fixture->path);
    g_free(fixture->folder);
    g_free(fixture);
    return 0;
}

static void test_live_file_may_be_truncated(void **state)
{
    Fixture *fixture = *state;
    Object *object = object_store_get(fixture->live, &(ObjectKey){.path = fixture->path}, 0);
    assert_true(object_has_file(object));
    assert_int_equal(truncate(fixture->path, 0), 0);
    assert_string_equal(name_at(object, own_offset()), "find_offset");
    const SourceLevel *levels;
    assert_int_equal(object_find_source(object, own_offset(), true, &levels), 0);
}

static void test_live_file_has_source(void **state)
{
    Fixture *fixture = *state;
    ObjectKey key = {.path = fixture->path};
    const SourceLevel *levels;
    if (!object_find_source(object_store_get(fixture->later, &key, 0), own_offset(), true, &levels))
        skip(); /* Built without -g. */
    Object *object = object_store_get(fixture->live, &key, 0);
    size_t count = object_find_source(object, own_offset(), true, &levels);
    assert_true(count && g_str_has_suffix(levels[count - 1].file, "test_object.c"));
}

static void test_file_is_reopened_by_its_other_path(void **state)
{
    Fixture *fixture = *state;
    g_autofree char *link = g_strconcat(fixture->path, "-link", NULL);
    assert_int_equal(symlink(fixture->path, link), 0);
    g_autoptr(ElfFile) file = elf_file_open(link, ELF_ACCESS_COPY);
    assert_true(g_file_set_contents(link, "another file", -1, NULL));
    int descriptor = elf_file_reopen(file, fixture->path);
    assert_true(elf_file_is_at(file, descriptor));
    assert_int_equal(elf_file_reopen(file, link), -1);
    close(descriptor);
    unlink(link);
}

static void test_deleted_program_is_reached_through_procfs(void **state)
{
    Fixture *fixture = *state;
    struct stat status;
    assert_int_equal(stat("/proc/self/exe", &status), 0);
    ObjectKey key = {.path = "/gone/program (deleted)", .file.inode = status.st_ino};
    Object *object = object_store_get(fixture->live, &key, getpid());
    assert_string_equal(object_key(object)->path, "/gone/program");
    assert_string_equal(name_at(object, own_offset()), "find_offset");
    assert_false(object_has_file(object_store_get(fixture->later, &key, getpid())));
    key.file.inode = 0;
    assert_false(object_has_file(object_store_get(fixture->live, &key, getpid())));
}

static void test_fingerprint_overrules_inode(void **state)
{
    Fixture *fixture = *state;
    ObjectKey key = {.path = fixture->path};
    uint64_t fingerprint = object_fingerprint(object_store_get(fixture->live, &key, 0));
    key.file.inode = UINT64_MAX;
    Object *object = object_store_get(fixture->later, &key, 0);
    assert_false(object_has_file(object));
    assert_non_null(strstr(diagnostics_next(fixture->diagnostics), "has changed"));
    object_expect_fingerprint(object, fingerprint);
    assert_string_equal(name_at(object, own_offset()), "find_offset");
    object_expect_fingerprint(object, fingerprint + 1);
    assert_string_equal(name_at(object, own_offset()), "");
}

static void test_vdso_needs_its_build_id(void **state)
{
    Fixture *fixture = *state;
    ObjectKey key = {.kind = OBJECT_VDSO, .path = "[vdso]"};
    Object *live = object_store_get(fixture->live, &key, 0);
    assert_true(object_has_file(live));
    assert_false(object_has_file(object_store_get(fixture->later, &key, 0)));
    key.build_id = *object_build_id(live);
    assert_true(object_has_file(object_store_get(fixture->later, &key, 0)));
    key.build_id.bytes[0] ^= 1;
    assert_false(object_has_file(object_store_get(fixture->later, &key, 0)));
}

static void test_recorded_symbols_and_files(void **state)
{
    Fixture *fixture = *state;
    Object *object = object_store_get(fixture->later, &(ObjectKey){.path = fixture->path}, 0);
    uint64_t offset = own_offset();
    const Symbol *from_file = object_find_symbol(object, offset);
    object_add_symbol(object, &(Symbol){offset, 2, "<static>@0x1", true});
    assert_ptr_equal(object_find_symbol(object, offset), from_file);
    object_add_symbol(object, from_file);
    assert_ptr_equal(object_find_symbol(object, offset + 2), from_file);
    object_add_symbol(object, &(Symbol){offset, 1, "recorded"});
    assert_string_equal(name_at(object, offset), "recorded");
}

static void test_many_recorded_symbols_open_no_file(void **state)
{
    Fixture *fixture = *state;
    ObjectKey key = {.path = fixture->path, .build_id = build_id_make("other", 5)};
    Object *object = object_store_get(fixture->later, &key, 0);
    object_add_symbol(object, &(Symbol){0, UINT64_MAX, "outer"});
    for (uint64_t i = 200000; i > 0; i--) {
        uint64_t size = 1 + i % 99;
        object_add_symbol(object, &(Symbol){i * 100, size, "inner"});
        assert_int_equal(object_find_symbol(object, i * 100 + size - 1)->offset, i * 100);
        assert_string_equal(name_at(object, i * 100 + size), "outer");
    }
    /* Opening the file would have shown that it is another. */
    assert_null(diagnostics_next(fixture->diagnostics));
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(test_live_file_may_be_truncated),
        TEST(test_live_file_has_source),
        TEST(test_file_is_reopened_by_its_other_path),
        TEST(test_deleted_program_is_reached_through_procfs),
        TEST(test_fingerprint_overrules_inode),
        TEST(test_vdso_needs_its_build_id),
        TEST(test_recorded_symbols_and_files),
        TEST(test_many_recorded_symbols_open_no_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
