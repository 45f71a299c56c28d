#include "views/html/page.h"

#include <libdeflate.h>

enum {
    DEFLATE_LEVEL = 4,
    SHA256_SIZE = 32,
};

/* web/meson.build makes these. */
extern const char viewer_js[];
extern const char viewer_css[];

void page_init(Page *page)
{
    page->index = json_object_new_object();
    g_datalist_init(&page->columns);
    json_set_text(page->index, "version", SONDE_VERSION);
}

void page_clear(Page *page)
{
    json_object_put(page->index);
    g_datalist_clear(&page->columns);
}

GByteArray *page_column(Page *page, const char *name)
{
    if (!g_datalist_get_data(&page->columns, name))
        g_datalist_set_data_full(&page->columns, name, g_byte_array_new(),
                                 (GDestroyNotify)g_byte_array_unref);
    return g_datalist_get_data(&page->columns, name);
}

void column_add(GByteArray *column, uint64_t value)
{
    uint8_t bytes[10];
    guint size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)value | 0x80;
    bytes[size++] = (uint8_t)value;
    g_byte_array_append(column, bytes, size);
}

static void write_block(Output *output, const char *name, const void *bytes, size_t size)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(DEFLATE_LEVEL);
    size_t room = libdeflate_zlib_compress_bound(compressor, size);
    g_autofree guchar *packed = g_malloc(room);
    size_t packed_size =
        libdeflate_zlib_compress(compressor, size ? bytes : "", size, packed, room);
    libdeflate_free_compressor(compressor);
    g_autofree char *text = g_base64_encode(packed, packed_size);
    output_format(output, "<script type=\"text/plain\" data-block=\"%s\">", name);
    output_text(output, text);
    output_text(output, "</script>\n");
}

static void write_column(GQuark name, void *column, void *output)
{
    const GByteArray *bytes = column;
    write_block(output, g_quark_to_string(name), bytes->data, bytes->len);
}

static char *viewer_digest(void)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, (const guchar *)viewer_js, -1);
    guint8 digest[SHA256_SIZE];
    gsize size = sizeof digest;
    g_checksum_get_digest(checksum, digest, &size);
    return g_base64_encode(digest, size);
}

/* The policy has the browser refuse every request, and every script but the viewer. */
void page_write(Page *page, Output *output)
{
    g_autofree char *digest = viewer_digest();
    output_format(output,
                  "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "script-src 'sha256-%s'; style-src 'unsafe-inline'; img-src data:\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<link rel=\"icon\" href=\"data:,\">\n<title>sonde</title>\n"
                  "<style>%s</style>\n<body>\n"
                  "<p class=\"empty\">Loading the profile. This page needs JavaScript.</p>\n",
                  digest, viewer_css);
    const char *index = json_object_to_json_string_ext(page->index, JSON_C_TO_STRING_PLAIN);
    write_block(output, "index", index, strlen(index));
    g_datalist_foreach(&page->columns, write_column, output);
    output_format(output, "<script>%s</script>\n</html>\n", viewer_js);
}

json_object *json_text(const char *text)
{
    g_autofree char *safe = printable(text ?: "");
    return json_object_new_string(safe);
}

void json_set_text(json_object *object, const char *key, const char *text)
{
    json_object_object_add(object, key, json_text(text));
}

void json_set_integer(json_object *object, const char *key, int64_t number)
{
    json_object_object_add(object, key, json_object_new_int64(number));
}

void json_set_real(json_object *object, const char *key, double number)
{
    json_object_object_add(object, key, json_object_new_double(number));
}

json_object *json_set_array(json_object *object, const char *key)
{
    json_object *array = json_object_new_array();
    json_object_object_add(object, key, array);
    return array;
}

json_object *json_set_object(json_object *object, const char *key)
{
    json_object *member = json_object_new_object();
    json_object_object_add(object, key, member);
    return member;
}

json_object *json_append_object(json_object *array)
{
    json_object *object = json_object_new_object();
    json_object_array_add(array, object);
    return object;
}
