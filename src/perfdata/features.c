#include "perfdata/features.h"

#include "perfdata/attr.h"
#include "perfdata/encode.h"

enum {
    BUILD_ID_FIELD_SIZE = 24,
    COMPRESSION_ZSTD = 1,
    CLOCK_DATA_VERSION = 1,
};

static const char *decode_string(Header *header, Cursor *section)
{
    Cursor text = cursor_slice(section, cursor_u32(section));
    size_t length = cursor_remaining(&text);
    char *copy = arena_alloc(&header->arena, length + 1);
    return length ? memcpy(copy, text.at, length) : copy;
}

static void encode_string(GByteArray *out, const char *text)
{
    size_t start = out->len;
    encode_u32(out, 0);
    encode_text(out, text);
    uint32_t size = (uint32_t)(out->len - start - sizeof size);
    memcpy(out->data + start, &size, sizeof size);
}

static bool decode_build_id(Header *header, uint16_t misc, Cursor body, bool has_pid)
{
    /* The pid is the machine's: -1 for the host, but 0 in old files. So `misc` has to tell. */
    cursor_bytes(&body, has_pid ? sizeof(int32_t) : 0);
    const uint8_t *id = cursor_bytes(&body, BUILD_ID_FIELD_SIZE);
    const char *path = cursor_string(&body);
    if (body.failed)
        return false;
    size_t size = misc & MISC_BUILD_ID_SIZE ? id[BUILD_ID_MAX_SIZE] : BUILD_ID_MAX_SIZE;
    BuildIdEntry entry = {
        .path = arena_string(&header->arena, path),
        .id = build_id_make(id, size),
        .mode = misc & PERF_RECORD_MISC_CPUMODE_MASK,
    };
    g_array_append_val(header->build_ids, entry);
    return true;
}

bool feature_decode_build_id(Header *header, uint16_t misc, Cursor body)
{
    return decode_build_id(header, misc, body, true);
}

/* Before Linux 2.6.35 the entries had no pid. The first then has its path four bytes early. */
static bool entries_have_pid(Cursor section)
{
    cursor_bytes(&section, RECORD_HEADER_SIZE + BUILD_ID_FIELD_SIZE);
    const char *path = cursor_string(&section);
    return path[0] != '/' && path[0] != '[';
}

static void decode_build_ids(Header *header, Cursor *section)
{
    bool has_pid = entries_have_pid(*section);
    while (cursor_remaining(section) > 0) {
        cursor_u32(section);
        uint16_t misc = cursor_u16(section);
        uint64_t body_size = (uint64_t)cursor_u16(section) - RECORD_HEADER_SIZE;
        if (!decode_build_id(header, misc, cursor_slice(section, body_size), has_pid))
            cursor_fail(section);
    }
}

static bool encode_build_ids(const Header *header, GByteArray *out)
{
    for (uint32_t i = 0; i < header->build_ids->len; i++) {
        const BuildIdEntry *entry = &g_array_index(header->build_ids, BuildIdEntry, i);
        uint8_t id[BUILD_ID_FIELD_SIZE] = {[BUILD_ID_MAX_SIZE] = entry->id.size};
        memcpy(id, entry->id.bytes, BUILD_ID_MAX_SIZE);
        size_t start = encode_begin(out, 0, entry->mode | MISC_BUILD_ID_SIZE);
        encode_u32(out, UINT32_MAX); /* The host. */
        encode_bytes(out, id, sizeof id);
        encode_text(out, entry->path);
        encode_end(out, start);
    }
    return header->build_ids->len > 0;
}

static void decode_cpu_count(Header *header, Cursor *section)
{
    header->cpus_available = cursor_u32(section);
    header->cpus_online = cursor_u32(section);
}

static bool encode_cpu_count(const Header *header, GByteArray *out)
{
    encode_u32(out, header->cpus_available);
    encode_u32(out, header->cpus_online);
    return header->cpus_online > 0;
}

static void decode_total_memory(Header *header, Cursor *section)
{
    header->total_memory_kb = cursor_u64(section);
}

static bool encode_total_memory(const Header *header, GByteArray *out)
{
    encode_u64(out, header->total_memory_kb);
    return header->total_memory_kb > 0;
}

static void decode_command_line(Header *header, Cursor *section)
{
    g_ptr_array_set_size(header->command_line, 0);
    for (uint32_t left = cursor_u32(section); left > 0 && !section->failed; left--)
        g_ptr_array_add(header->command_line, (char *)decode_string(header, section));
}

static bool encode_command_line(const Header *header, GByteArray *out)
{
    encode_u32(out, header->command_line->len);
    for (uint32_t i = 0; i < header->command_line->len; i++)
        encode_string(out, g_ptr_array_index(header->command_line, i));
    return header->command_line->len > 0;
}

static void decode_event_descriptions(Header *header, Cursor *section)
{
    uint32_t count = cursor_u32(section);
    uint32_t attr_size = cursor_u32(section);
    for (uint32_t i = 0; i < count && !section->failed; i++) {
        cursor_bytes(section, attr_size);
        uint32_t id_count = cursor_u32(section);
        const char *name = decode_string(header, section);
        Cursor ids = cursor_slice(section, id_count * (uint64_t)sizeof(uint64_t));
        Event **by_id = event_id_table_find(&header->events_by_id, cursor_u64(&ids));
        Event *by_place = i < header->events->len ? header_event(header, i) : NULL;
        Event *event = by_id ? *by_id : by_place;
        if (event && *name && !section->failed)
            header_name_event(header, event, name);
    }
}

static bool encode_event_descriptions(const Header *header, GByteArray *out)
{
    uint32_t attr_size = header_event(header, 0)->attr.size;
    encode_u32(out, header->events->len);
    encode_u32(out, attr_size);
    for (uint32_t i = 0; i < header->events->len; i++) {
        const Event *event = header_event(header, i);
        /* One id is enough to match the description to its event, and keeps the section small
         * enough for a record however many threads and CPUs there are. */
        uint32_t id_count = MIN(event->ids->len, 1);
        encode_bytes(out, &event->attr, attr_size);
        encode_u32(out, id_count);
        encode_string(out, event->name);
        encode_bytes(out, event->ids->data, id_count * sizeof(uint64_t));
    }
    return true;
}

static void decode_groups(Header *header, Cursor *section)
{
    uint32_t count = header->events->len;
    for (uint32_t left = cursor_u32(section); left > 0 && !section->failed; left--) {
        decode_string(header, section);
        uint32_t leader = cursor_u32(section);
        uint32_t size = cursor_u32(section);
        if (leader < count && size <= count - leader)
            header_event(header, leader)->group_size = size;
    }
}

static bool encode_groups(const Header *header, GByteArray *out)
{
    size_t start = out->len;
    uint32_t count = 0;
    encode_u32(out, count);
    for (uint32_t i = 0; i < header->events->len; i++) {
        if (header_event(header, i)->group_size < 2)
            continue;
        encode_string(out, "{anon_group}");
        encode_u32(out, i);
        encode_u32(out, header_event(header, i)->group_size);
        count++;
    }
    memcpy(out->data + start, &count, sizeof count);
    return count > 0;
}

static bool encode_tracing_data(const Header *header, GByteArray *out)
{
    size_t size = 0;
    const void *bytes = header->tracing_data ? g_bytes_get_data(header->tracing_data, &size) : NULL;
    encode_bytes(out, bytes, size);
    return size > 0;
}

static void decode_tracing_data(Header *header, Cursor *section)
{
    header_set_tracing_data(header, g_bytes_new(section->at, cursor_remaining(section)));
}

static void decode_sample_time(Header *header, Cursor *section)
{
    header->first_sample_time = cursor_u64(section);
    header->last_sample_time = cursor_u64(section);
}

static bool encode_sample_time(const Header *header, GByteArray *out)
{
    encode_u64(out, header->first_sample_time);
    encode_u64(out, header->last_sample_time);
    return header->last_sample_time > 0;
}

static void decode_compression(Header *header, Cursor *section)
{
    cursor_u64(section); /* Version and method. */
    header->compression_level = cursor_u32(section);
    header->compression_ratio = cursor_u32(section);
}

static bool encode_compression(const Header *header, GByteArray *out)
{
    encode_u32(out, 0);
    encode_u32(out, COMPRESSION_ZSTD);
    encode_u32(out, header->compression_level);
    encode_u32(out, header->compression_ratio);
    encode_u32(out, PERFDATA_LARGEST_FRAME);
    return header->compression_level > 0;
}

static void decode_clock(Header *header, Cursor *section)
{
    if (cursor_u32(section) != CLOCK_DATA_VERSION)
        return;
    header->clock.id = (int32_t)cursor_u32(section);
    header->clock.wall_ns = cursor_u64(section);
    header->clock.reading_ns = cursor_u64(section);
}

static bool encode_clock(const Header *header, GByteArray *out)
{
    encode_u32(out, CLOCK_DATA_VERSION);
    encode_u32(out, (uint32_t)header->clock.id);
    encode_u64(out, header->clock.wall_ns);
    encode_u64(out, header->clock.reading_ns);
    return header->clock.wall_ns > 0;
}

typedef struct {
    void (*decode)(Header *header, Cursor *section);
    bool (*encode)(const Header *header, GByteArray *out);
    size_t string_field; /* For a section that is one string: where the header keeps it. */
} Codec;

static const Codec codecs[] = {
    [FEATURE_TRACING_DATA] = {decode_tracing_data, encode_tracing_data},
    [FEATURE_BUILD_ID] = {decode_build_ids, encode_build_ids},
    [FEATURE_HOSTNAME] = {.string_field = offsetof(Header, hostname)},
    [FEATURE_OS_RELEASE] = {.string_field = offsetof(Header, os_release)},
    [FEATURE_VERSION] = {.string_field = offsetof(Header, version)},
    [FEATURE_ARCH] = {.string_field = offsetof(Header, arch)},
    [FEATURE_CPU_COUNT] = {decode_cpu_count, encode_cpu_count},
    [FEATURE_CPU_DESCRIPTION] = {.string_field = offsetof(Header, cpu_description)},
    [FEATURE_CPU_ID] = {.string_field = offsetof(Header, cpu_id)},
    [FEATURE_TOTAL_MEMORY] = {decode_total_memory, encode_total_memory},
    [FEATURE_COMMAND_LINE] = {decode_command_line, encode_command_line},
    [FEATURE_EVENT_DESCRIPTIONS] = {decode_event_descriptions, encode_event_descriptions},
    [FEATURE_GROUPS] = {decode_groups, encode_groups},
    [FEATURE_SAMPLE_TIME] = {decode_sample_time, encode_sample_time},
    [FEATURE_COMPRESSED] = {decode_compression, encode_compression},
    [FEATURE_CLOCK_DATA] = {decode_clock, encode_clock},
};

static Codec find_codec(uint32_t feature)
{
    return feature < G_N_ELEMENTS(codecs) ? codecs[feature] : (Codec){0};
}

bool feature_decode(Header *header, uint32_t feature, Cursor section)
{
    Codec codec = find_codec(feature);
    if (cursor_remaining(&section) == 0)
        return true; /* perf leaves a section empty when it could not find the answer. */
    if (codec.decode)
        codec.decode(header, &section);
    else if (codec.string_field)
        G_STRUCT_MEMBER(const char *, header, codec.string_field) = decode_string(header, &section);
    return !section.failed;
}

bool feature_encode(const Header *header, uint32_t feature, GByteArray *out)
{
    Codec codec = find_codec(feature);
    guint start = out->len;
    if (codec.encode && codec.encode(header, out))
        return true;
    g_byte_array_set_size(out, start);
    const char *text =
        codec.string_field ? G_STRUCT_MEMBER(const char *, header, codec.string_field) : NULL;
    if (text)
        encode_string(out, text);
    return text != NULL;
}
