#include "perfdata/writer.h"

#include "base/error.h"
#include "perfdata/attr.h"
#include "perfdata/encode.h"
#include "perfdata/extension.h"
#include "perfdata/features.h"

#include <errno.h>
#include <unistd.h>
#include <zstd.h>

enum {
    FLUSH_SIZE = 256 * 1024,
    /* A cut file is readable up to its last whole zstd block, so blocks are kept small. */
    BLOCK_SIZE = 16 * 1024,
    LARGEST_PAYLOAD = 65000,
    SECTION_SIZE = 2 * sizeof(uint64_t),
};

struct Writer {
    const Destination *destination;
    Header *header;
    ZSTD_CCtx *compressor; /* NULL when not compressing. */
    GByteArray *records;
    GByteArray *frame;
    GByteArray *out; /* Bytes on their way to the destination. */
    uint64_t size;
    uint64_t attrs_offset;
    uint64_t plain_bytes;
    uint64_t compressed_bytes;
};

static bool fail_to_write(const Writer *writer, GError **error)
{
    int cause = errno;
    bool is_full = cause == ENOSPC || cause == EDQUOT || cause == EFBIG;
    return error_set_code(error, cause, "cannot write %s: %s%s", writer->destination->name,
                          g_strerror(cause),
                          is_full ? "; make room, or name a file on another disk with -o" : "");
}

static bool write_out(Writer *writer, GError **error)
{
    GByteArray *out = writer->out;
    for (size_t done = 0; done < out->len;) {
        ssize_t written = write(writer->destination->fd, out->data + done, out->len - done);
        if (written < 0 && errno != EINTR)
            return fail_to_write(writer, error);
        done += (size_t)MAX(written, 0);
        writer->size += (uint64_t)MAX(written, 0);
    }
    g_byte_array_set_size(out, 0);
    return true;
}

static void encode_section(GByteArray *out, uint64_t offset, uint64_t size)
{
    encode_u64(out, offset);
    encode_u64(out, size);
}

static void encode_ids(GByteArray *out, const Event *event, size_t most)
{
    encode_bytes(out, event->ids->data, MIN(event->ids->len, most) * sizeof(uint64_t));
}

/* A data size of 0 marks the file as unfinished. */
static void encode_file_header(const Writer *writer, const uint64_t *feature_bits, GByteArray *out)
{
    const Header *header = writer->header;
    uint64_t entry_size = header_event(header, 0)->attr.size + SECTION_SIZE;
    encode_u64(out, PERFDATA_MAGIC);
    encode_u64(out, PERFDATA_FILE_HEADER_SIZE);
    encode_u64(out, entry_size);
    encode_section(out, writer->attrs_offset, entry_size * header->events->len);
    encode_section(out, header->data_offset, header->data_size);
    encode_section(out, 0, 0);
    encode_bytes(out, feature_bits, PERFDATA_FEATURE_BITS / 8);
}

static void begin_file(Writer *writer)
{
    Header *header = writer->header;
    uint32_t count = header->events->len;
    writer->attrs_offset = PERFDATA_FILE_HEADER_SIZE;
    for (uint32_t i = 0; i < count; i++)
        writer->attrs_offset += header_event(header, i)->ids->len * sizeof(uint64_t);
    header->data_offset = writer->attrs_offset +
                          (uint64_t)count * (header_event(header, 0)->attr.size + SECTION_SIZE);

    const uint64_t no_features[PERFDATA_FEATURE_BITS / 64] = {0};
    encode_file_header(writer, no_features, writer->out);
    for (uint32_t i = 0; i < count; i++)
        encode_ids(writer->out, header_event(header, i), SIZE_MAX);
    uint64_t ids_offset = PERFDATA_FILE_HEADER_SIZE;
    for (uint32_t i = 0; i < count; i++) {
        const Event *event = header_event(header, i);
        encode_bytes(writer->out, &event->attr, event->attr.size);
        encode_section(writer->out, ids_offset, event->ids->len * sizeof(uint64_t));
        ids_offset += event->ids->len * sizeof(uint64_t);
    }
}

/* `perf script` makes up a name for a tracepoint as soon as it meets the attribute. */
static void encode_renaming(GByteArray *out, const Event *event)
{
    size_t start = encode_begin(out, RECORD_EVENT_UPDATE, 0);
    encode_u64(out, EVENT_UPDATE_NAME);
    encode_u64(out, g_array_index(event->ids, uint64_t, 0));
    encode_text(out, event->name);
    encode_end(out, start);
}

static void begin_pipe(Writer *writer)
{
    GByteArray *out = writer->out;
    encode_u64(out, PERFDATA_MAGIC);
    encode_u64(out, PERFDATA_PIPE_HEADER_SIZE);
    for (uint32_t i = 0; i < writer->header->events->len; i++) {
        const Event *event = header_event(writer->header, i);
        size_t start = encode_begin(out, RECORD_ATTR, 0);
        encode_bytes(out, &event->attr, event->attr.size);
        encode_ids(out, event, LARGEST_PAYLOAD / sizeof(uint64_t));
        encode_end(out, start);
        if (event->attr.type == PERF_TYPE_TRACEPOINT && event->ids->len)
            encode_renaming(out, event);
    }
}

/* Its size does not count the data, which follows it. */
static void encode_tracing_record(GByteArray *out, const GByteArray *data)
{
    static const uint8_t zeros[sizeof(uint64_t)];
    uint32_t padding = -data->len % sizeof zeros;
    size_t start = encode_begin(out, RECORD_TRACING_DATA, 0);
    encode_u32(out, data->len + padding);
    encode_end(out, start);
    encode_bytes(out, data->data, data->len);
    encode_bytes(out, zeros, padding);
}

/* A pipe has perf's own record for a feature, which perf does not expect in a file. */
static void stream_features(Writer *writer)
{
    g_autoptr(GByteArray) section = g_byte_array_new();
    g_autoptr(GByteArray) formats = g_byte_array_new();
    for (uint32_t feature = 0; feature < PERFDATA_FEATURE_BITS; feature++) {
        g_byte_array_set_size(section, 0);
        if (!feature_encode(writer->header, feature, section))
            continue;
        if (writer->destination->is_pipe && feature == FEATURE_TRACING_DATA) {
            encode_tracing_record(formats, section);
        } else if (section->len > LARGEST_PAYLOAD) {
            continue;
        } else if (writer->destination->is_pipe) {
            size_t start = encode_begin(writer->out, RECORD_FEATURE, 0);
            encode_u64(writer->out, feature);
            encode_bytes(writer->out, section->data, section->len);
            encode_end(writer->out, start);
        } else if (feature != FEATURE_COMPRESSED) {
            extension_encode_feature(writer->records, feature, section);
        }
    }
    /* perf keeps the first name that it meets for an event, and a format holds one too. */
    if (formats->len)
        encode_bytes(writer->out, formats->data, formats->len);
}

/* The format has one attribute size for all of a file's events. */
static void settle_attr_size(Header *header)
{
    uint32_t size = 0;
    for (uint32_t i = 0; i < header->events->len; i++)
        size = MAX(size, attr_smallest_size(&header_event(header, i)->attr));
    for (uint32_t i = 0; i < header->events->len; i++)
        header_event(header, i)->attr.size = size;
}

Writer *writer_new(const Destination *destination, Header *header, GError **error)
{
    g_autoptr(Writer) writer = g_new0(Writer, 1);
    writer->destination = destination;
    writer->header = header;
    writer->records = g_byte_array_new();
    writer->frame = g_byte_array_new();
    writer->out = g_byte_array_new();
    if (header->compression_level) {
        writer->compressor = ZSTD_createCCtx();
        ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel,
                               (int)header->compression_level);
        ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
    }
    settle_attr_size(header);
    if (destination->is_pipe)
        begin_pipe(writer);
    else
        begin_file(writer);
    if (header->run.target)
        extension_encode_run_start(writer->records, &header->run);
    for (guint i = 0; i < header->labels->len; i++)
        extension_encode_label(writer->records, header->labels->pdata[i]);
    stream_features(writer);
    return writer_flush(writer, error) ? g_steal_pointer(&writer) : NULL;
}

void writer_free(Writer *writer)
{
    ZSTD_freeCCtx(writer->compressor);
    g_byte_array_unref(writer->records);
    g_byte_array_unref(writer->frame);
    g_byte_array_unref(writer->out);
    g_free(writer);
}

static bool compress_frame(Writer *writer, const uint8_t *bytes, size_t size, GError **error)
{
    size_t blocks = size / BLOCK_SIZE + 1;
    g_byte_array_set_size(writer->frame, (guint)(blocks * ZSTD_compressBound(BLOCK_SIZE)));
    ZSTD_outBuffer frame = {.dst = writer->frame->data, .size = writer->frame->len};
    ZSTD_CCtx_setPledgedSrcSize(writer->compressor, size);
    for (size_t done = 0; done < size; done += BLOCK_SIZE) {
        ZSTD_inBuffer block = {.src = bytes + done, .size = MIN(size - done, BLOCK_SIZE)};
        ZSTD_EndDirective mode = done + BLOCK_SIZE < size ? ZSTD_e_flush : ZSTD_e_end;
        size_t result = ZSTD_compressStream2(writer->compressor, &frame, &block, mode);
        if (result != 0)
            return error_set(error, "cannot compress: %s; record with -z0",
                             ZSTD_getErrorName(result));
    }
    writer->plain_bytes += size;
    writer->compressed_bytes += frame.pos;

    /* Padding would be read as part of the stream, so these records are not rounded to 8 bytes. */
    for (size_t done = 0; done < frame.pos; done += LARGEST_PAYLOAD) {
        size_t payload = MIN(frame.pos - done, LARGEST_PAYLOAD);
        struct perf_event_header record = {
            .type = RECORD_COMPRESSED,
            .size = (uint16_t)(sizeof record + payload),
        };
        encode_bytes(writer->out, &record, sizeof record);
        encode_bytes(writer->out, writer->frame->data + done, payload);
    }
    return true;
}

/* How many of the bytes, in whole records, go into one frame. */
static size_t frame_size(const uint8_t *bytes, size_t size)
{
    size_t taken = 0;
    while (taken < size && taken < FLUSH_SIZE)
        taken += record_peek_size(bytes + taken, false);
    return taken;
}

bool writer_flush(Writer *writer, GError **error)
{
    GByteArray *records = writer->records;
    if (records->len == 0)
        return true;
    if (!writer->compressor)
        encode_bytes(writer->out, records->data, records->len);
    for (size_t done = 0; writer->compressor && done < records->len;) {
        size_t size = frame_size(records->data + done, records->len - done);
        if (!compress_frame(writer, records->data + done, size, error))
            return false;
        done += size;
    }
    g_byte_array_set_size(records, 0);
    encode_end(writer->out, encode_begin(writer->out, RECORD_FINISHED_ROUND, 0));
    return write_out(writer, error);
}

GByteArray *writer_buffer(Writer *writer)
{
    return writer->records;
}

bool writer_commit(Writer *writer, GError **error)
{
    return writer->records->len < FLUSH_SIZE || writer_flush(writer, error);
}

static void encode_feature_sections(Writer *writer, uint64_t *bits)
{
    g_autoptr(GByteArray) sections = g_byte_array_new();
    uint64_t ends[PERFDATA_FEATURE_BITS];
    size_t count = 0;
    for (uint32_t feature = 0; feature < PERFDATA_FEATURE_BITS; feature++) {
        if (feature_encode(writer->header, feature, sections)) {
            bits[feature / 64] |= UINT64_C(1) << (feature % 64);
            ends[count++] = sections->len;
        }
    }
    uint64_t base = writer->size + count * SECTION_SIZE;
    for (size_t i = 0; i < count; i++) {
        uint64_t start = i ? ends[i - 1] : 0;
        encode_section(writer->out, base + start, ends[i] - start);
    }
    encode_bytes(writer->out, sections->data, sections->len);
}

bool writer_finish(Writer *writer, GError **error)
{
    Header *header = writer->header;
    if (header->run.target)
        extension_encode_run_end(writer->records, &header->run);
    if (!writer_flush(writer, error))
        return false;
    if (writer->destination->is_pipe)
        return true;

    if (writer->compressed_bytes)
        header->compression_ratio = (uint32_t)(writer->plain_bytes / writer->compressed_bytes);
    header->data_size = writer->size - header->data_offset;
    uint64_t bits[PERFDATA_FEATURE_BITS / 64] = {0};
    encode_feature_sections(writer, bits);

    /* The header goes first: it needs no new space, and tells readers where the records end. */
    g_autoptr(GByteArray) file_header = g_byte_array_new();
    encode_file_header(writer, bits, file_header);
    if (pwrite(writer->destination->fd, file_header->data, file_header->len, 0) < 0)
        return fail_to_write(writer, error);
    return write_out(writer, error);
}

uint64_t writer_size(const Writer *writer)
{
    return writer->size;
}
