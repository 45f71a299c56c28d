#include "perfdata/file_header.h"

#include "base/error.h"
#include "perfdata/attr.h"
#include "perfdata/features.h"

#include <errno.h>
#include <unistd.h>

enum {
    SECTION_SIZE = 2 * sizeof(uint64_t),
};

typedef struct {
    uint64_t offset;
    uint64_t size;
} Section;

typedef struct {
    int fd;
    uint64_t size;
    const char *name;
    Header *header;
} File;

/* A section's bytes, and a cursor on them. The cursor has failed if they are not all there. */
typedef struct {
    uint8_t *bytes;
    Cursor cursor;
} Loaded;

static void loaded_clear(Loaded *loaded)
{
    g_free(loaded->bytes);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loaded, loaded_clear)

static size_t read_fully(int fd, uint8_t *bytes, size_t size)
{
    size_t done = 0;
    for (ssize_t got = 1; done < size && got > 0; done += (size_t)MAX(got, 0))
        got = TEMP_FAILURE_RETRY(read(fd, bytes + done, size - done));
    return done;
}

static bool is_within(const File *file, Section section)
{
    return section.offset <= file->size && section.size <= file->size - section.offset;
}

static Loaded load(const File *file, Section section)
{
    Loaded loaded = {.cursor.failed = true};
    if (!is_within(file, section) || lseek(file->fd, (off_t)section.offset, SEEK_SET) < 0)
        return loaded;
    loaded.bytes = g_malloc(section.size);
    if (read_fully(file->fd, loaded.bytes, section.size) == section.size)
        loaded.cursor = cursor_make(loaded.bytes, section.size, file->header->swap);
    return loaded;
}

static Section read_section(Cursor *cursor)
{
    uint64_t offset = cursor_u64(cursor);
    return (Section){offset, cursor_u64(cursor)};
}

static bool read_events(const File *file, Section attrs, uint64_t entry_size)
{
    g_auto(Loaded) entries = load(file, attrs);
    if (entries.cursor.failed || entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE)
        return false;
    /* Sections do not overlap, so all the ids together fit in the file. */
    uint64_t id_bytes_left = file->size;
    while (cursor_remaining(&entries.cursor) >= entry_size) {
        struct perf_event_attr attr;
        attr_decode(cursor_slice(&entries.cursor, entry_size - SECTION_SIZE), &attr);
        Event *event = header_add_event(file->header, &attr);
        Section section = read_section(&entries.cursor);
        if (section.size > id_bytes_left)
            return false;
        id_bytes_left -= section.size;
        g_auto(Loaded) ids = load(file, section);
        while (cursor_remaining(&ids.cursor) >= sizeof(uint64_t))
            header_add_event_id(file->header, event, cursor_u64(&ids.cursor));
    }
    return file->header->events->len > 0;
}

/* The bitmap is an array of the writer's `long`, whose width the file does not give. That matters
 * only for a big-endian 32-bit writer. Every writer since 3.2 sets the hostname's bit. */
static void read_feature_bits(Cursor *cursor, bool *present)
{
    Cursor peek = *cursor;
    uint64_t first = cursor_u64(&peek);
    uint64_t hostname = UINT64_C(1) << FEATURE_HOSTNAME;
    bool narrow = cursor->swap != HOST_IS_BIG_ENDIAN && !(first & hostname) &&
                  (first >> 32 & hostname || (uint32_t)first == 0);
    unsigned width = narrow ? 32 : 64;
    for (unsigned base = 0; base < PERFDATA_FEATURE_BITS; base += width) {
        uint64_t word = cursor_word(cursor, width / 8);
        for (unsigned bit = 0; bit < width; bit++)
            present[base + bit] = (word >> bit) & 1;
    }
}

static bool read_features(const File *file, const bool *present)
{
    Header *header = file->header;
    Section place = {header->data_offset + header->data_size, SECTION_SIZE};
    bool whole = true;
    for (uint32_t feature = 0; feature < PERFDATA_FEATURE_BITS; feature++) {
        if (!present[feature])
            continue;
        g_auto(Loaded) entry = load(file, place);
        g_auto(Loaded) section = load(file, read_section(&entry.cursor));
        whole &= !entry.cursor.failed && !section.cursor.failed &&
                 feature_decode(header, feature, section.cursor);
        place.offset += SECTION_SIZE;
    }
    return whole;
}

static bool read_file(const File *file, uint64_t header_size, Diagnostics *diagnostics,
                      GError **error)
{
    Header *header = file->header;
    if (file->size == 0)
        return error_set(error,
                         "%s is a perf.data file, which cannot be read from a pipe; "
                         "give its name to -i, or record with -o -",
                         file->name);
    g_auto(Loaded) fields = load(file, (Section){0, MIN(header_size, PERFDATA_FILE_HEADER_SIZE)});
    Cursor *cursor = &fields.cursor;
    cursor_bytes(cursor, PERFDATA_PIPE_HEADER_SIZE);
    uint64_t entry_size = cursor_u64(cursor);
    Section attrs = read_section(cursor);
    Section data = read_section(cursor);
    read_section(cursor);
    if (cursor->failed || !read_events(file, attrs, entry_size) ||
        !is_within(file, (Section){data.offset, 0}))
        return error_set(error,
                         "%s is truncated or damaged within its header, so nothing can be "
                         "read from it; copy it or record it again",
                         file->name);
    header->data_offset = data.offset;
    header->data_size = data.size;

    bool present[PERFDATA_FEATURE_BITS];
    read_feature_bits(cursor, present);
    if (data.size > 0 && is_within(file, data) && !read_features(file, present))
        diagnostics_add(diagnostics,
                        "%s is truncated or damaged after its samples: they are all "
                        "there, but its description of the machine is not",
                        file->name);
    if (lseek(file->fd, (off_t)data.offset, SEEK_SET) < 0)
        return error_set(error, "cannot read %s: %s", file->name, g_strerror(errno));
    return true;
}

static bool is_magic(uint64_t word)
{
    return word == PERFDATA_MAGIC || word == PERFDATA_OLD_MAGIC;
}

FileStart file_header_start(int fd)
{
    FileStart start = {0};
    start.size = read_fully(fd, start.bytes, sizeof start.bytes);
    return start;
}

bool file_header_read(int fd, const FileStart *first, uint64_t file_size, const char *name,
                      Header *header, Diagnostics *diagnostics, GError **error)
{
    const uint8_t *start = first->bytes;
    if (first->size == 0)
        return error_set(error, "%s is empty; make a recording with 'sonde record COMMAND'", name);
    if (!is_magic(load_u64(start, false)) && !is_magic(load_u64(start, true)))
        return error_set(error,
                         "%s is not a perf.data recording; make one with 'sonde record "
                         "COMMAND'",
                         name);
    if (first->size < sizeof first->bytes)
        return error_set(error, "%s is truncated within its header; copy it or record it again",
                         name);

    /* The old magic is the same text in both byte orders, but the header's size is always small. */
    header->swap = load_u64(start + 8, false) > UINT32_MAX;
    uint64_t header_size = load_u64(start + 8, header->swap);
    header->is_pipe = header_size == PERFDATA_PIPE_HEADER_SIZE;
    File file = {.fd = fd, .size = file_size, .name = name, .header = header};
    return header->is_pipe || read_file(&file, header_size, diagnostics, error);
}
