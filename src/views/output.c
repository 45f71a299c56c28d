#include "views/output.h"

#include "base/error.h"

#include <errno.h>
#include <json.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 64 * 1024,
};

void output_init(Output *output, int fd, const char *destination)
{
    *output = (Output){
        .fd = fd,
        .destination = destination,
        .buffer = g_string_sized_new(BUFFER_SIZE),
    };
}

static void drain(Output *output)
{
    for (size_t done = 0; done < output->buffer->len && !output->failure;) {
        ssize_t written = write(output->fd, output->buffer->str + done, output->buffer->len - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            output->failure = errno;
    }
    g_string_truncate(output->buffer, 0);
}

static void drain_if_full(Output *output)
{
    if (output->buffer->len >= BUFFER_SIZE && output->fd >= 0)
        drain(output);
}

bool output_flush(Output *output, GError **error)
{
    drain(output);
    if (output->failure)
        return error_set_code(error, output->failure, "cannot write to %s: %s", output->destination,
                              g_strerror(output->failure));
    return true;
}

void output_clear(Output *output)
{
    if (output->buffer)
        g_string_free(g_steal_pointer(&output->buffer), TRUE);
}

void output_bytes(Output *output, const char *bytes, size_t size)
{
    GString *buffer = output->buffer;
    if (G_LIKELY(buffer->len + size < buffer->allocated_len)) {
        memcpy(buffer->str + buffer->len, bytes, size);
        buffer->len += size;
    } else {
        g_string_append_len(buffer, bytes, (gssize)size);
    }
    drain_if_full(output);
}

void output_text(Output *output, const char *text)
{
    output_bytes(output, text, strlen(text));
}

void output_format(Output *output, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_string_append_vprintf(output->buffer, format, arguments);
    va_end(arguments);
    drain_if_full(output);
}

void output_repeat(Output *output, char character, size_t count)
{
    GString *buffer = output->buffer;
    g_string_set_size(buffer, buffer->len + count);
    memset(buffer->str + buffer->len - count, character, count);
    drain_if_full(output);
}

void output_number(Output *output, int64_t number, int width, char padding)
{
    char text[24];
    char *start = text + sizeof text;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do {
        *--start = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    if (number < 0)
        *--start = '-';
    size_t size = (size_t)(text + sizeof text - start);
    size_t missing = (size_t)abs(width) - MIN((size_t)abs(width), size);
    if (width > 0)
        output_repeat(output, padding, missing);
    output_bytes(output, start, size);
    if (width < 0)
        output_repeat(output, padding, missing);
}

static bool is_plain_ascii(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return *text == '\0';
}

void output_name(Output *output, const char *name, int width)
{
    g_autofree char *escaped = is_plain_ascii(name) ? NULL : printable(name);
    const char *text = escaped ? escaped : name;
    size_t columns = (size_t)abs(width);
    size_t padding = columns ? columns - MIN(columns, printable_width(text)) : 0;
    if (width > 0)
        output_repeat(output, ' ', padding);
    output_text(output, text);
    if (width < 0)
        output_repeat(output, ' ', padding);
}

static bool is_safe_character(gunichar character)
{
    if (!g_unichar_validate(character))
        return false;
    GUnicodeType type = g_unichar_type(character);
    bool reorders = (character >= 0x202a && character <= 0x202e) ||
                    (character >= 0x2066 && character <= 0x2069);
    return !reorders && type != G_UNICODE_CONTROL && type != G_UNICODE_LINE_SEPARATOR &&
           type != G_UNICODE_PARAGRAPH_SEPARATOR;
}

char *printable(const char *name)
{
    if (is_plain_ascii(name))
        return g_strdup(name);
    GString *text = g_string_new(NULL);
    while (*name) {
        if (is_safe_character(g_utf8_get_char_validated(name, -1))) {
            const char *next = g_utf8_next_char(name);
            g_string_append_len(text, name, next - name);
            name = next;
        } else {
            g_string_append_printf(text, "\\x%02x", (unsigned char)*name++);
        }
    }
    return g_string_free(text, FALSE);
}

size_t printable_width(const char *text)
{
    if (is_plain_ascii(text))
        return strlen(text);
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);
        if (!g_unichar_iszerowidth(character))
            width += g_unichar_iswide(character) ? 2 : 1;
    }
    return width;
}

void output_json_string(Output *output, const char *name)
{
    g_autofree char *safe = printable(name);
    json_object *string = json_object_new_string(safe);
    output_text(output, json_object_to_json_string_ext(string, JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(string);
}
