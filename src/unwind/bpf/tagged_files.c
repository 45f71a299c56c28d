#include "unwind/bpf/tagged_files.h"

#include "base/descriptor.h"
#include "base/table.h"
#include "object/go_table.h"
#include "object/locate.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

enum {
    OPEN_LIMIT = 32,
};

typedef struct {
    int descriptor;
    char *path; /* As the process knows it. */
    ElfFile *binary;
    ElfFile *debug_file;
    GoTable *go;
    UnwindTable *table;
} TaggedFile;

TABLE_DEFINE(FileTable, file_table, uint64_t, TaggedFile *, hash_u64, TABLE_SAME)

struct TaggedFiles {
    const Program *program;
    FileTable open;
};

static void tagged_file_free(TaggedFile *file)
{
    g_clear_pointer(&file->table, unwind_table_free);
    g_clear_pointer(&file->go, go_table_free);
    g_clear_pointer(&file->debug_file, elf_file_free);
    g_clear_pointer(&file->binary, elf_file_free);
    if (file->descriptor >= 0)
        close(file->descriptor);
    g_free(file->path);
    g_free(file);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(TaggedFile, tagged_file_free)

TaggedFiles *tagged_files_new(const Program *program)
{
    TaggedFiles *files = g_new(TaggedFiles, 1);
    *files = (TaggedFiles){.program = program};
    return files;
}

void tagged_files_close(TaggedFiles *files)
{
    TABLE_FOREACH(slot, &files->open)
        tagged_file_free(slot->value);
    file_table_clear(&files->open);
}

void tagged_files_free(TaggedFiles *files)
{
    tagged_files_close(files);
    g_free(files);
}

static Elf *find_debug_file(void *data)
{
    TaggedFile *file = data;
    file->debug_file = locate_debug_file(file->binary, file->path, &(Search){0});
    return file->debug_file ? file->debug_file->elf : NULL;
}

static void load_code(void *data, uint64_t offset, uint64_t size)
{
    TaggedFile *file = data;
    elf_file_load_part(file->binary, file->path, offset, size);
}

/* Following the link takes more privilege than reading it does. The descriptor only holds the
 * file's place, since merely opening a device can have effects. */
static int hold_mapped_file(const Miss *miss, char **path)
{
    g_autofree char *link = g_strdup_printf("/proc/%" PRId64 "/map_files/%" PRIx64 "-%" PRIx64,
                                            miss->tid, miss->mapping_start, miss->mapping_end);
    *path = g_file_read_link(link, NULL);
    int descriptor = open(link, O_PATH | O_CLOEXEC);
    if (descriptor >= 0 || !*path)
        return descriptor;
    g_autofree char *rooted = g_strdup_printf("/proc/%" PRId64 "/root%s", miss->tid, *path);
    return open(rooted, O_PATH | O_CLOEXEC);
}

uint64_t tagged_files_tag(const TaggedFiles *files, const Miss *miss)
{
    g_autofree char *path = NULL;
    g_auto(Descriptor) place = hold_mapped_file(miss, &path);
    struct stat status;
    if (place < 0 || fstat(place, &status) != 0 || !S_ISREG(status.st_mode))
        return TAG_NONE;
    g_autofree char *held = g_strdup_printf("/proc/self/fd/%d", place);
    g_auto(Descriptor) descriptor = open(held, O_RDONLY | O_CLOEXEC);
    return descriptor < 0 ? TAG_NONE : program_tag_file(files->program, descriptor);
}

/* Returns as `tagged_files_find` does, and leaves `binary` NULL for a file of no use. */
static bool read_mapped_file(TaggedFile *file, const Program *program, const Miss *miss)
{
    file->descriptor = hold_mapped_file(miss, &file->path);
    struct stat status;
    if (file->descriptor < 0 || !file->path || fstat(file->descriptor, &status) != 0)
        return false;
    if (!S_ISREG(status.st_mode))
        return true;
    g_autofree char *held = g_strdup_printf("/proc/self/fd/%d", file->descriptor);
    g_auto(Descriptor) descriptor = open(held, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return errno == EACCES;
    file->binary = elf_file_open(held, ELF_ACCESS_COPY);
    /* Taken after the copy, the tag also shows that nobody wrote to the file meanwhile. */
    return program_tag_file(program, descriptor) == miss->key.tag;
}

static TaggedFile *open_file(const TaggedFiles *files, const Miss *miss)
{
    g_autoptr(TaggedFile) file = g_new(TaggedFile, 1);
    *file = (TaggedFile){.descriptor = -1};
    if (miss->key.tag == TAG_VDSO) {
        file->path = g_strdup("[vdso]");
        file->binary = locate_binary(&(ObjectKey){OBJECT_VDSO, file->path}, 0, 0,
                                     &(ObjectStoreOptions){.live = true});
    } else if (!read_mapped_file(file, files->program, miss)) {
        return NULL;
    }
    if (file->binary) {
        file->go = go_table_new(file->binary);
        file->table = unwind_table_new(file->binary->elf, find_debug_file, load_code, file);
        unwind_table_use_go(file->table, file->go);
        if (unwind_table_cpu(file->table) != files->program->cpu)
            g_clear_pointer(&file->table, unwind_table_free);
    }
    return g_steal_pointer(&file);
}

bool tagged_files_find(TaggedFiles *files, const Miss *miss, UnwindTable **table)
{
    TaggedFile **known = file_table_find(&files->open, miss->key.tag);
    TaggedFile *file = known ? *known : open_file(files, miss);
    if (!file)
        return false;
    if (!known) {
        if (files->open.count == OPEN_LIMIT)
            tagged_files_close(files);
        file_table_insert(&files->open, miss->key.tag, NULL)->value = file;
    }
    *table = file->table;
    return true;
}
