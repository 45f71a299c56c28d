#include "views/output.h"

#include "base/error.h"

#include <errno.h>
#include <json.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BUFFER_SIZE = 64 * 1024,
    LONG_TEXT_SIZE = 4 * 1024 * 1024,
    COURIER_BUFFER_SIZE = 256 * 1024,
};

void output_init(Output *output, int fd, const char *destination)
{
    *output = (Output){
        .fd = fd,
        .destination = destination,
        .buffer = g_string_sized_new(BUFFER_SIZE),
        .limit = fd < 0 ? SIZE_MAX : BUFFER_SIZE,
    };
}

static void drain(Output *output)
{
    output->unflushed += output->buffer->len;
    if (output->failure)
        g_string_truncate(output->buffer, 0);
    else if (output->courier)
        output->failure = courier_send(output->courier, &output->buffer);
    else
        output->failure = write_and_empty(output->fd, output->buffer);
}

static void drain_if_full(Output *output)
{
    if (output->buffer->len < output->limit)
        return;
    drain(output);
    if (output->unflushed >= LONG_TEXT_SIZE && !output->courier && !output->failure) {
        output->courier = courier_new(output->fd);
        output->limit = output->courier ? COURIER_BUFFER_SIZE : BUFFER_SIZE;
        output->unflushed = 0;
    }
}

static void dismiss_courier(Output *output)
{
    if (!output->courier)
        return;
    output->failure = courier_finish(g_steal_pointer(&output->courier));
    output->limit = BUFFER_SIZE;
}

bool output_flush(Output *output, GError **error)
{
    dismiss_courier(output);
    drain(output);
    output->unflushed = 0;
    if (output->failure == EPIPE && output->fd == STDOUT_FILENO) {
        g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_PIPE, "standard output was closed");
        return false;
    }
    if (output->failure)
        return error_set_code(error, output->failure, "cannot write to %s: %s", output->destination,
                              g_strerror(output->failure));
    return true;
}

void output_clear(Output *output)
{
    dismiss_courier(output);
    if (output->buffer)
        g_string_free(g_steal_pointer(&output->buffer), TRUE);
}

void output_append(Output *output, const char *bytes, size_t size)
{
    g_string_append_len(output->buffer, bytes, (gssize)size);
    drain_if_full(output);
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
    size_t length = buffer->len + count;
    if (length >= buffer->allocated_len)
        g_string_set_size(buffer, length);
    memset(buffer->str + length - count, character, count);
    buffer->len = length;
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
    if (number < 0 && padding == '0') {
        output_text(output, "-");
        width -= width > 0;
    } else if (number < 0) {
        *--start = '-';
    }
    size_t size = (size_t)(text + sizeof text - start);
    size_t missing = (size_t)abs(width) - MIN((size_t)abs(width), size);
    if (width > 0 && missing)
        output_repeat(output, padding, missing);
    output_bytes(output, start, size);
    if (width < 0)
        output_repeat(output, padding, missing);
}

static size_t count_plain_ascii(const char *text)
{
    size_t count = 0;
    while (text[count] >= ' ' && text[count] <= '~')
        count++;
    return count;
}

static bool is_plain_ascii(const char *text)
{
    return text[count_plain_ascii(text)] == '\0';
}

void output_name(Output *output, const char *name, int width)
{
    size_t plain = count_plain_ascii(name);
    g_autofree char *escaped = name[plain] ? printable(name) : NULL;
    size_t columns = (size_t)abs(width);
    size_t taken = escaped ? printable_width(escaped) : plain;
    if (width > 0 && taken < columns)
        output_repeat(output, ' ', columns - taken);
    output_bytes(output, escaped ? escaped : name, escaped ? strlen(escaped) : plain);
    if (width < 0 && taken < columns)
        output_repeat(output, ' ', columns - taken);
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
