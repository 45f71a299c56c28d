#include "perfdata/directory.h"

#include "base/error.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    int fd; /* -1 for the file that is borrowed. */
    Splitter *splitter;
    RawRecord next;
    uint64_t time;
} Part;

struct Directory {
    const Header *header;
    GPtrArray *parts;
    GSequence *waiting; /* Of Part, by the time of its next record. */
    GPtrArray *spent;   /* Of Part: its next record has yet to be fetched. */
    SplitResult worst;
    uint64_t size;
};

static void part_free(void *data)
{
    Part *part = data;
    if (part->fd >= 0) {
        splitter_free(part->splitter);
        close(part->fd);
    }
    g_free(part);
}

static void add_part(Directory *directory, int fd, Splitter *splitter)
{
    Part *part = g_new(Part, 1);
    *part = (Part){.fd = fd, .splitter = splitter};
    g_ptr_array_add(directory->parts, part);
    g_ptr_array_add(directory->spent, part);
}

static bool open_part(Directory *directory, const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_set(error, "cannot open %s: %s", path, g_strerror(errno));
    uint64_t size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    add_part(directory, fd, splitter_new(fd, size, directory->header->swap));
    directory->size += size;
    return true;
}

Directory *directory_open(const char *path, Splitter *first, const Header *header, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    if (!folder)
        return NULL;
    Directory *directory = g_new(Directory, 1);
    *directory = (Directory){
        .header = header,
        .parts = g_ptr_array_new_with_free_func(part_free),
        .waiting = g_sequence_new(NULL),
        .spent = g_ptr_array_new(),
        .worst = SPLIT_END,
    };
    add_part(directory, -1, first);
    for (const char *name; (name = g_dir_read_name(folder));) {
        g_autofree char *part = g_build_filename(path, name, NULL);
        if (g_regex_match_simple("^data\\.[0-9]+$", name, 0, 0) &&
            !open_part(directory, part, error)) {
            directory_free(directory);
            return NULL;
        }
    }
    return directory;
}

void directory_free(Directory *directory)
{
    g_sequence_free(directory->waiting);
    g_ptr_array_unref(directory->spent);
    g_ptr_array_unref(directory->parts);
    g_free(directory);
}

static int earlier_first(const void *left, const void *right, void *unused)
{
    const Part *a = left;
    const Part *b = right;
    return a->time != b->time ? (a->time > b->time) - (a->time < b->time) : a->fd - b->fd;
}

SplitResult directory_next(Directory *directory, RawRecord *record)
{
    while (directory->spent->len > 0) {
        Part *part = g_ptr_array_steal_index_fast(directory->spent, 0);
        SplitResult result = splitter_next(part->splitter, &part->next);
        if (result == SPLIT_FAILED)
            return result;
        directory->worst = MAX(directory->worst, result);
        if (result == SPLIT_RECORD) {
            part->time = record_peek_time(directory->header, part->next.bytes);
            g_sequence_insert_sorted(directory->waiting, part, earlier_first, NULL);
        }
    }
    if (g_sequence_is_empty(directory->waiting))
        return directory->worst;
    GSequenceIter *first = g_sequence_get_begin_iter(directory->waiting);
    Part *earliest = g_sequence_get(first);
    g_sequence_remove(first);
    g_ptr_array_add(directory->spent, earliest);
    *record = earliest->next;
    return SPLIT_RECORD;
}

Splitter *directory_last_splitter(const Directory *directory)
{
    return ((Part *)g_ptr_array_index(directory->spent, 0))->splitter;
}

uint64_t directory_size(const Directory *directory)
{
    return directory->size;
}

uint64_t directory_position(const Directory *directory)
{
    uint64_t position = 0;
    for (guint i = 1; i < directory->parts->len; i++)
        position += splitter_position(((Part *)g_ptr_array_index(directory->parts, i))->splitter);
    return position;
}
