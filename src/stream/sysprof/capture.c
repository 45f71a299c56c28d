#include "stream/sysprof/capture.h"

#include "base/error.h"
#include "core/nanoseconds.h"

#include <errno.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <unistd.h>

#define MAGIC 0xfdca975e

enum {
    VERSION = 1,
    HEADER_SIZE = 256,
    DATE_SIZE = 64,
    FRAME_HEADER_SIZE = 24,
    FRAME_ALIGNMENT = 8,
    KEY_SIZE = 40,
    PATH_SIZE = 256,
    LARGEST_UNPACKED = 128 << 20,
};

static const struct {
    uint16_t fixed_size; /* Of the body. */
    enum {
        UNUSED,
        TIMED,
        FACT
    } role;
} types[] = {
    [CAPTURE_SAMPLE] = {8, TIMED},
    [CAPTURE_MAP] = {32, TIMED},
    [CAPTURE_PROCESS] = {1, TIMED},
    [CAPTURE_FORK] = {4, TIMED},
    [CAPTURE_EXIT] = {0, TIMED},
    [CAPTURE_JIT_NAMES] = {4, FACT},
    [CAPTURE_COUNTERS] = {8, FACT},
    [CAPTURE_READINGS] = {8, TIMED},
    [CAPTURE_MARK] = {72, TIMED},
    [CAPTURE_METADATA] = {KEY_SIZE, FACT},
    [CAPTURE_FILE_CHUNK] = {4 + PATH_SIZE, FACT},
    [CAPTURE_ALLOCATION] = {24, TIMED},
    [CAPTURE_OVERLAY] = {8, FACT},
};

bool capture_has_magic(const uint8_t *start)
{
    return load_u32(start, false) == MAGIC || load_u32(start, true) == MAGIC;
}

/* Names follow the samples that need them, so a pipe has to be taken whole. */
static GBytes *load(const ForeignFile *file, GError **error)
{
    if (file->size) {
        g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(file->fd, false, error);
        return mapped ? g_mapped_file_get_bytes(mapped) : NULL;
    }
    g_autoptr(GString) all = g_string_new_len((const char *)file->start, (gssize)file->start_size);
    char piece[1 << 16];
    ssize_t got;
    while ((got = TEMP_FAILURE_RETRY(read(file->fd, piece, sizeof piece))) > 0)
        g_string_append_len(all, piece, got);
    if (got < 0) {
        error_format(error, 0, "cannot read %s: %s", file->name, g_strerror(errno));
        return NULL;
    }
    return g_string_free_to_bytes(g_steal_pointer(&all));
}

char *capture_field(Cursor *body, size_t size)
{
    const char *text = (const char *)cursor_bytes(body, size);
    return g_strndup(text ? text : "", text ? size : 0);
}

static bool read_header(Capture *capture, Cursor *file, GError **error)
{
    Cursor header = cursor_slice(file, HEADER_SIZE);
    if (header.failed)
        return error_set(error, "%s is truncated within its header; copy it or record it again",
                         capture->name);
    cursor_u32(&header);
    uint8_t version = cursor_u8(&header);
    if (version > VERSION)
        return error_set(error,
                         "%s is a Sysprof capture of version %u, and this sonde reads version %d; "
                         "upgrade sonde",
                         capture->name, version, VERSION);
    /* The magic does not tell the byte order: some writers swap it and some do not. */
    capture->is_big_endian = !(cursor_u8(&header) & 1);
    file->swap = header.swap = capture->is_big_endian != HOST_IS_BIG_ENDIAN;
    cursor_u16(&header);
    g_autofree char *date = capture_field(&header, DATE_SIZE);
    g_autoptr(GDateTime) began = g_date_time_new_from_iso8601(date, NULL);
    capture->began = (ClockReference){
        .id = CLOCK_MONOTONIC,
        .wall_ns = began ? (uint64_t)g_date_time_to_unix(began) * NS_PER_SECOND : 0,
        .reading_ns = cursor_u64(&header),
    };
    return true;
}

static void add_frame(Capture *capture, Cursor bytes)
{
    cursor_u16(&bytes);
    CaptureFrame frame = {.cpu = (int16_t)cursor_u16(&bytes)};
    frame.pid = (int32_t)cursor_u32(&bytes);
    int64_t time = (int64_t)cursor_u64(&bytes);
    frame.time = (uint64_t)MAX(time, 1);
    frame.type = cursor_u8(&bytes);
    cursor_bytes(&bytes, 7);
    frame.body = bytes.at;
    if (frame.type >= G_N_ELEMENTS(types) || types[frame.type].role == UNUSED)
        return;
    if (cursor_remaining(&bytes) < types[frame.type].fixed_size)
        capture->damaged++;
    else
        g_array_append_val(types[frame.type].role == FACT ? capture->facts : capture->frames,
                           frame);
}

static void find_frames(Capture *capture, Cursor file)
{
    while (cursor_remaining(&file)) {
        Cursor ahead = file;
        uint16_t size = cursor_u16(&ahead);
        if (!ahead.failed && (size < FRAME_HEADER_SIZE || size % FRAME_ALIGNMENT)) {
            diagnostics_add(capture->diagnostics,
                            "%s is damaged near byte %zu; only what comes before was read",
                            capture->name,
                            g_bytes_get_size(capture->bytes) - cursor_remaining(&file));
            return;
        }
        Cursor frame = cursor_slice(&file, size);
        if (ahead.failed || frame.failed) {
            diagnostics_add(capture->diagnostics,
                            "%s is truncated, and was read as far as it goes; copy it again to see "
                            "the rest",
                            capture->name);
            return;
        }
        add_frame(capture, frame);
    }
}

static int compare_times(const void *left, const void *right)
{
    const CaptureFrame *a = left;
    const CaptureFrame *b = right;
    return (a->time > b->time) - (a->time < b->time);
}

void capture_sort(Capture *capture)
{
    g_array_sort(capture->frames, compare_times); /* It is stable. */
}

bool capture_init(Capture *capture, const ForeignFile *file, GError **error)
{
    *capture = (Capture){
        .name = file->name,
        .diagnostics = file->diagnostics,
        .bytes = load(file, error),
        .frames = g_array_new(false, false, sizeof(CaptureFrame)),
        .facts = g_array_new(false, false, sizeof(CaptureFrame)),
    };
    if (!capture->bytes)
        return false;
    Cursor bytes = cursor_make(g_bytes_get_data(capture->bytes, NULL),
                               g_bytes_get_size(capture->bytes), false);
    if (!read_header(capture, &bytes, error))
        return false;
    find_frames(capture, bytes);
    return true;
}

void capture_clear(Capture *capture)
{
    g_bytes_unref(capture->bytes);
    g_array_unref(capture->frames);
    g_array_unref(capture->facts);
}

Cursor capture_body(const Capture *capture, const CaptureFrame *frame)
{
    Cursor header = capture_cursor(capture, frame->body - FRAME_HEADER_SIZE, FRAME_HEADER_SIZE);
    return capture_cursor(capture, frame->body, cursor_u16(&header) - FRAME_HEADER_SIZE);
}

bool capture_stack(const Capture *capture, const CaptureFrame *frame, CaptureStack *stack)
{
    Cursor body = capture_body(capture, frame);
    *stack = (CaptureStack){.chain.swap = body.swap};
    if (frame->type == CAPTURE_ALLOCATION) {
        stack->address = cursor_u64(&body);
        stack->size = (int64_t)cursor_u64(&body);
        stack->tid = (int32_t)cursor_u32(&body);
    }
    stack->chain.count = cursor_u16(&body);
    cursor_u16(&body);
    if (frame->type == CAPTURE_SAMPLE)
        stack->tid = (int32_t)cursor_u32(&body);
    /* Programs that sample themselves name no thread. */
    if (stack->tid <= 0)
        stack->tid = frame->pid;
    stack->chain.bytes = cursor_array(&body, stack->chain.count, sizeof(uint64_t));
    return !body.failed;
}

static BuildId parse_build_id(const char *hex)
{
    BuildId id = {0};
    for (; id.size < BUILD_ID_MAX_SIZE && g_ascii_isxdigit(hex[0]) && g_ascii_isxdigit(hex[1]);
         hex += 2)
        id.bytes[id.size++] =
            (uint8_t)(g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1]));
    return id;
}

bool capture_map(const Capture *capture, const CaptureFrame *frame, MapRecord *map)
{
    Cursor body = capture_body(capture, frame);
    *map = (MapRecord){.start = cursor_u64(&body)};
    uint64_t end = cursor_u64(&body);
    map->size = end - map->start;
    map->offset = cursor_u64(&body);
    uint64_t inode = cursor_u64(&body);
    map->path = cursor_string(&body);
    bool is_whole = !body.failed && end >= map->start;
    if (cursor_u8(&body) == '@')
        map->build_id = parse_build_id(cursor_string(&body));
    map->file.inode = map->build_id.size ? 0 : inode;
    return is_whole;
}

const char *capture_metadata(const Capture *capture, const char *key)
{
    for (guint i = 0; i < capture->facts->len; i++) {
        const CaptureFrame *fact = capture_frame(capture->facts, i);
        if (fact->type != CAPTURE_METADATA)
            continue;
        Cursor body = capture_body(capture, fact);
        g_autofree char *found = capture_field(&body, KEY_SIZE);
        const char *value = cursor_string(&body);
        if (g_str_equal(found, key) && *value)
            return value;
    }
    return NULL;
}

typedef struct {
    bool is_last;
    char path[PATH_SIZE + 1];
    Cursor bytes;
} Chunk;

static Chunk read_chunk(const Capture *capture, const CaptureFrame *fact)
{
    Cursor body = capture_body(capture, fact);
    /* A bit field begins at the other end of its byte on a big-endian CPU. */
    Chunk chunk = {.is_last = cursor_u8(&body) & (capture->is_big_endian ? 0x80 : 1)};
    cursor_u8(&body);
    uint16_t size = cursor_u16(&body);
    g_autofree char *path = capture_field(&body, PATH_SIZE);
    g_strlcpy(chunk.path, path, sizeof chunk.path);
    chunk.bytes = cursor_slice(&body, size);
    return chunk;
}

int32_t capture_contained_pid(const Capture *capture, const CaptureFrame *fact)
{
    if (fact->type != CAPTURE_FILE_CHUNK)
        return fact->type == CAPTURE_OVERLAY ? fact->pid : 0;
    /* Such as /proc/PID/root/.flatpak-info. */
    Chunk chunk = read_chunk(capture, fact);
    if (!g_str_has_prefix(chunk.path, "/proc/") || !cursor_remaining(&chunk.bytes))
        return 0;
    char *rest;
    long pid = strtol(chunk.path + strlen("/proc/"), &rest, 10);
    return g_str_has_prefix(rest, "/root/") ? (int32_t)pid : 0;
}

/* Gives whether the file is there at all, and leaves `whole` NULL unless all of it is. */
static bool gather(const Capture *capture, const char *path, GString **whole)
{
    g_autoptr(GString) text = g_string_new(NULL);
    bool is_there = false;
    for (guint i = 0; i < capture->facts->len; i++) {
        const CaptureFrame *fact = capture_frame(capture->facts, i);
        if (fact->type != CAPTURE_FILE_CHUNK)
            continue;
        Chunk chunk = read_chunk(capture, fact);
        if (!g_str_equal(chunk.path, path))
            continue;
        is_there = true;
        if (chunk.bytes.failed)
            break;
        g_string_append_len(text, (const char *)chunk.bytes.at,
                            (gssize)cursor_remaining(&chunk.bytes));
        if (chunk.is_last) {
            *whole = g_steal_pointer(&text);
            break;
        }
    }
    return is_there;
}

static char *unpack(const GString *packed, size_t *size)
{
    if (packed->len < sizeof(uint32_t))
        return NULL;
    /* gzip ends with the unpacked size. */
    *size = load_u32(packed->str + packed->len - sizeof(uint32_t), HOST_IS_BIG_ENDIAN);
    g_autofree char *text = *size <= LARGEST_UNPACKED ? g_try_malloc0(*size + 1) : NULL;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    bool is_whole = text && inflater &&
                    libdeflate_gzip_decompress(inflater, packed->str, packed->len, text, *size,
                                               NULL) == LIBDEFLATE_SUCCESS;
    libdeflate_free_decompressor(inflater);
    return is_whole ? g_steal_pointer(&text) : NULL;
}

char *capture_file(const Capture *capture, const char *path, size_t *size)
{
    g_autofree char *packed_path = g_strconcat(path, ".gz", NULL);
    g_autoptr(GString) whole = NULL;
    bool is_plain = gather(capture, path, &whole);
    if (whole) {
        *size = whole->len;
        return g_string_free(g_steal_pointer(&whole), false);
    }
    bool is_packed = gather(capture, packed_path, &whole);
    char *text = whole ? unpack(whole, size) : NULL;
    if (!text && (is_plain || is_packed))
        diagnostics_add(capture->diagnostics,
                        "the copy of %s in %s is incomplete, damaged or over %d MiB, so its names "
                        "were not used; copy the capture or record it again",
                        path, capture->name, LARGEST_UNPACKED >> 20);
    return text;
}
