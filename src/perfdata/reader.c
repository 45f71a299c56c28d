#include "perfdata/reader.h"

#include "base/error.h"
#include "base/owner.h"
#include "core/nanoseconds.h"
#include "perfdata/attr.h"
#include "perfdata/directory.h"
#include "perfdata/extension.h"
#include "perfdata/features.h"
#include "perfdata/file_header.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

struct Reader {
    int fd;
    const char *name;
    uint64_t size;
    Header *header;
    Diagnostics *diagnostics;
    Splitter *splitter;
    Directory *directory; /* NULL for a single file. */
    const ForeignFormat *foreign;
    void *source; /* Of a foreign file, which has no splitter. */
    GBytes *held; /* The last record's block, which taking a tail could otherwise release. */
};

static bool open_file(Reader *reader, const char *path, bool force, GError **error)
{
    bool is_stdin = g_str_equal(path, "-");
    reader->name = is_stdin ? "standard input" : path;
    reader->fd =
        is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (reader->fd < 0 || fstat(reader->fd, &status) != 0) {
        const char *cure = errno == ENOENT
                               ? "make one with 'sonde record COMMAND', or name another with -i"
                               : "name a recording that you can read with -i";
        int cause = errno;
        return error_set_code(error, cause, "cannot open %s: %s; %s", reader->name,
                              g_strerror(cause), cure);
    }
    if (S_ISDIR(status.st_mode)) {
        int folder = reader->fd;
        reader->fd = openat(folder, "data", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        close(folder);
        if (reader->fd < 0 || fstat(reader->fd, &status) != 0 || !S_ISREG(status.st_mode))
            return error_set(error, "%s is a directory with no recording in it; name one with -i",
                             reader->name);
        reader->header->directory = arena_string(&reader->header->arena, path);
    }
    reader->size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    reader->header->modified_ns = (int64_t)nanoseconds_of(status.st_mtim);
    return force || is_stdin || owner_check(&status, path, error);
}

Reader *reader_open(const char *path, bool force, Header *header, Diagnostics *diagnostics,
                    GError **error)
{
    return reader_open_either(path, force, NULL, header, diagnostics, error);
}

Reader *reader_open_either(const char *path, bool force, const ForeignFormat *foreign,
                           Header *header, Diagnostics *diagnostics, GError **error)
{
    g_autoptr(Reader) reader = g_new(Reader, 1);
    *reader = (Reader){.fd = -1, .header = header, .diagnostics = diagnostics, .foreign = foreign};
    if (!open_file(reader, path, force, error))
        return NULL;
    FileStart start = file_header_start(reader->fd);
    if (foreign && foreign->has_magic(start.bytes)) {
        ForeignFile file = {reader->fd,  reader->size, reader->name,
                            diagnostics, start.bytes,  start.size};
        reader->source = foreign->open(&file, header, error);
        return reader->source ? g_steal_pointer(&reader) : NULL;
    }
    if (!file_header_read(reader->fd, &start, reader->size, reader->name, header, diagnostics,
                          error))
        return NULL;
    uint64_t size = header->data_size ? header->data_size : UINT64_MAX;
    reader->splitter = splitter_new(reader->fd, size, header->swap);
    if (header->directory) {
        reader->directory = directory_open(path, reader->splitter, header, error);
        if (!reader->directory)
            return NULL;
    } else if (reader->size) {
        splitter_allow_reading_ahead(reader->splitter);
    }
    return g_steal_pointer(&reader);
}

void reader_free(Reader *reader)
{
    if (reader->source)
        reader->foreign->free(reader->source);
    g_clear_pointer(&reader->directory, directory_free);
    g_clear_pointer(&reader->splitter, splitter_free);
    g_bytes_unref(reader->held);
    if (reader->fd >= 0)
        close(reader->fd);
    g_free(reader);
}

static bool take_attr(Reader *reader, Record *record)
{
    Cursor *body = &record->payload;
    Cursor size_field = *body;
    cursor_u32(&size_field);
    uint32_t size = cursor_u32(&size_field);
    Cursor bytes = cursor_slice(body, MAX(size, PERF_ATTR_SIZE_VER0));
    if (body->failed)
        return false;
    struct perf_event_attr attr;
    attr_decode(bytes, &attr);
    Event *event = header_add_event(reader->header, &attr);
    while (cursor_remaining(body) >= sizeof(uint64_t))
        header_add_event_id(reader->header, event, cursor_u64(body));
    return true;
}

static bool take_feature(Reader *reader, Record *record)
{
    uint64_t feature = cursor_u64(&record->payload);
    return feature >= PERFDATA_FEATURE_BITS ||
           feature_decode(reader->header, (uint32_t)feature, record->payload);
}

static bool take_build_id(Reader *reader, Record *record)
{
    return feature_decode_build_id(reader->header, record->misc, record->payload);
}

static bool take_event_update(Reader *reader, Record *record)
{
    Header *header = reader->header;
    uint64_t kind = cursor_u64(&record->payload);
    Event **event = event_id_table_find(&header->events_by_id, cursor_u64(&record->payload));
    const char *name = kind == EVENT_UPDATE_NAME ? cursor_string(&record->payload) : "";
    if (event && *name)
        header_name_event(header, *event, name);
    return !record->payload.failed;
}

static bool take_extension(Reader *reader, Record *record)
{
    Extension extension = extension_open(record->payload);
    if (extension.version > EXTENSION_VERSION)
        diagnostics_add(reader->diagnostics,
                        "%s was made by a newer sonde, and part of it was passed over; upgrade to "
                        "see all of it",
                        reader->name);
    const char *notice =
        extension.kind == EXTENSION_NOTICE ? cursor_string(&extension.payload) : "";
    if (*notice)
        diagnostics_add(reader->diagnostics, "%s", notice);
    return extension_decode_header(reader->header, extension);
}

static Splitter *last_splitter(const Reader *reader)
{
    return reader->directory ? directory_last_splitter(reader->directory) : reader->splitter;
}

static bool take_tracing_data(Reader *reader, Record *record)
{
    GByteArray *data = g_byte_array_new();
    splitter_take_tail(last_splitter(reader), cursor_u32(&record->payload), data);
    header_set_tracing_data(reader->header, g_byte_array_free_to_bytes(data));
    return true;
}

static bool take_auxtrace(Reader *reader, Record *record)
{
    splitter_take_tail(last_splitter(reader), cursor_u64(&record->payload), NULL);
    return true;
}

static bool (*const takers[])(Reader *reader, Record *record) = {
    [RECORD_ATTR] = take_attr,
    [RECORD_EVENT_TYPE] = take_extension,
    [RECORD_TRACING_DATA] = take_tracing_data,
    [RECORD_BUILD_ID] = take_build_id,
    [RECORD_AUXTRACE] = take_auxtrace,
    [RECORD_EVENT_UPDATE] = take_event_update,
    [RECORD_FEATURE] = take_feature,
};

static void note_end(const Reader *reader, SplitResult result)
{
    const Header *header = reader->header;
    bool unfinished =
        header->is_pipe ? header->run.version && !header->run.finished : header->data_size == 0;
    if (result == SPLIT_DAMAGED)
        diagnostics_add(reader->diagnostics,
                        "%s is damaged near byte %" PRIu64 "; only what comes before was read",
                        reader->name, reader_position(reader));
    else if (unfinished)
        diagnostics_add(reader->diagnostics,
                        "%s is truncated: its recorder was killed, ran out of disk or is still "
                        "running; it was read as far as it goes",
                        reader->name);
    else if (result == SPLIT_CUT)
        diagnostics_add(reader->diagnostics,
                        "%s is truncated, and was read as far as it goes; copy it again to see "
                        "the rest",
                        reader->name);
}

bool reader_next(Reader *reader, RawRecord *record, GError **error)
{
    if (reader->source)
        return reader->foreign->next(reader->source, record);
    g_clear_pointer(&reader->held, g_bytes_unref);
    SplitResult result = reader->directory ? directory_next(reader->directory, record)
                                           : splitter_next(reader->splitter, record);
    if (result == SPLIT_FAILED && errno == EFBIG)
        return error_set(error,
                         "%s unpacks to more than %d MiB and %d times its size at once; if it is "
                         "not damaged, record it again with smaller buffers or no compression",
                         reader->name, SPLIT_HELD_MIB, SPLIT_HELD_RATIO);
    if (result == SPLIT_FAILED)
        return error_set(error, "cannot read %s: %s", reader->name, g_strerror(errno));
    if (result != SPLIT_RECORD) {
        note_end(reader, result);
        return false;
    }
    uint32_t type = record_peek_type(record->bytes, reader->header->swap);
    if (type >= G_N_ELEMENTS(takers) || !takers[type])
        return true;

    reader->held = g_bytes_ref(record->block);
    Record decoded;
    if (!record_decode(reader->header, record->bytes, &decoded) || !takers[type](reader, &decoded))
        diagnostics_add(reader->diagnostics, "%s has a damaged %s record, which was passed over",
                        reader->name, record_type_name(type));
    return true;
}

uint64_t reader_position(const Reader *reader)
{
    if (reader->source)
        return reader->foreign->position(reader->source);
    uint64_t in_parts = reader->directory ? directory_position(reader->directory) : 0;
    return reader->header->data_offset + splitter_position(reader->splitter) + in_parts;
}

uint64_t reader_size(const Reader *reader)
{
    return reader->size + (reader->directory ? directory_size(reader->directory) : 0);
}
