#include "base/config_file.h"

#include "base/error.h"
#include "base/owner.h"

#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <stdio.h>
#include <stdlib.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    LARGEST_MIB = 1,
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

typedef struct {
    ConfigFile *file;
    unsigned line;
    char *value;
} Reader;

static void note_bad_line(ConfigFile *file, unsigned line)
{
    if (line && (!file->bad_line || line < file->bad_line))
        file->bad_line = line;
}

/* Returns where the value ends, which is before any comment, or NULL if a quote stays open. */
static const char *unquote(const char *text, GString *value)
{
    const char *end = text;
    size_t kept = 0;
    bool quoted = false;
    for (text += strspn(text, " \t"); *text && (quoted || !strchr("#;", *text)); text++) {
        if (*text == '"')
            quoted = !quoted;
        else
            g_string_append_c(value, *text == '\\' && text[1] ? *++text : *text);
        if (!g_ascii_isspace(*text)) {
            end = text + 1;
            kept = value->len;
        }
    }
    g_string_truncate(value, kept);
    return quoted ? NULL : end;
}

/* inih would take an indented key for more of the last value, and has no quotes and no long lines.
 * So it is given each line without its indentation and its value. */
static char *next_line(char *buffer, int size, void *data)
{
    Reader *reader = data;
    if (reader->line == reader->file->lines->len)
        return NULL;
    const char *text = reader->file->lines->pdata[reader->line++];
    if (g_str_has_prefix(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    text += strspn(text, " \t\r");
    size_t length = strcspn(text, "=#;");

    /* As in perf, a key alone means true. */
    g_autoptr(GString) value = g_string_new(text[length] == '=' ? "" : "true");
    if (text[length] == '=' && !unquote(text + length + 1, value)) {
        note_bad_line(reader->file, reader->line);
        length = 0;
    }
    g_free(reader->value);
    reader->value = g_strdup(value->str);
    g_snprintf(buffer, (gulong)size, "%.*s%s", (int)MIN(length, (size_t)size / 2), text,
               length && *text != '[' ? "=" : "");
    return buffer;
}

static int add_entry(void *data, const char *section, const char *name, const char *value)
{
    Reader *reader = data;
    g_autofree char *key = g_strconcat(section, ".", name, NULL);
    ConfigEntry entry = {g_ascii_strdown(key, -1), g_strdup(reader->value), reader->line};
    g_array_append_val(reader->file->entries, entry);
    return *section && !*value;
}

static void parse(ConfigFile *file)
{
    Reader reader = {file};
    g_array_set_size(file->entries, 0);
    int bad_line = ini_parse_stream(next_line, &reader, add_entry, &reader);
    note_bad_line(file, (unsigned)MAX(0, bad_line));
    g_free(reader.value);
}

static bool read_lines(ConfigFile *file, bool force, GError **error)
{
    /* Opening a FIFO must not wait. */
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    g_autoptr(FILE) stream = descriptor < 0 ? NULL : fdopen(descriptor, "r");
    struct stat status;
    if (!stream || fstat(descriptor, &status) != 0)
        return error_set(error, "cannot read %s: %s", file->path, g_strerror(errno));
    if (!S_ISREG(status.st_mode))
        return g_str_equal(file->path, "/dev/null") ||
               error_set(error, "cannot read %s: it is not a regular file", file->path);
    if (!force && !owner_check(&status, file->path, error))
        return false;
    if (status.st_size > LARGEST_MIB << 20)
        return error_set(error, "%s is larger than %d MiB; is it a configuration file?", file->path,
                         LARGEST_MIB);

    g_autofree char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, stream)) > 0;) {
        g_ptr_array_add(file->lines, g_strndup(line, strcspn(line, "\n")));
        /* Text after a zero byte, or after a lone carriage return, would be silently lost. */
        const char *end = line + strcspn(line, "\r\n");
        if (end + strspn(end, "\r\n") != line + length)
            note_bad_line(file, file->lines->len);
    }
    return !ferror(stream) || error_set(error, "cannot read %s: %s", file->path, g_strerror(errno));
}

static void entry_clear(void *data)
{
    ConfigEntry *entry = data;
    g_free(entry->key);
    g_free(entry->value);
}

ConfigFile *config_file_read(const char *path, bool force, GError **error)
{
    g_autoptr(ConfigFile) file = g_new0(ConfigFile, 1);
    file->path = g_strdup(path);
    file->exists = g_file_test(path, G_FILE_TEST_EXISTS);
    file->lines = g_ptr_array_new_with_free_func(g_free);
    file->entries = g_array_new(FALSE, FALSE, sizeof(ConfigEntry));
    g_array_set_clear_func(file->entries, entry_clear);
    if (file->exists && !read_lines(file, force, error))
        return NULL;
    parse(file);
    return g_steal_pointer(&file);
}

void config_file_free(ConfigFile *file)
{
    g_array_unref(file->entries);
    g_ptr_array_unref(file->lines);
    g_free(file->path);
    g_free(file);
}

static char *quote(const char *value)
{
    if (!strpbrk(value, " \t#;\"\\"))
        return g_strdup(value);
    g_autoptr(GString) escaped = g_string_new(value);
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "\"", "\\\"", 0);
    return g_strdup_printf("\"%s\"", escaped->str);
}

static void replace_value(ConfigFile *file, unsigned line, const char *quoted)
{
    g_autofree char *old = file->lines->pdata[line - 1];
    size_t key_end = strcspn(old, "=#;\r");
    g_autoptr(GString) old_value = g_string_new(NULL);
    const char *rest = old[key_end] == '=' ? unquote(old + key_end + 1, old_value) : old + key_end;
    file->lines->pdata[line - 1] = g_strdup_printf("%.*s= %s%s", (int)key_end, old, quoted, rest);
}

void config_file_set(ConfigFile *file, const char *key, const char *value)
{
    size_t dot = strcspn(key, ".");
    unsigned key_line = 0;
    unsigned section_end = 0;
    for (guint i = 0; i < file->entries->len; i++) {
        const ConfigEntry *entry = &g_array_index(file->entries, ConfigEntry, i);
        if (g_str_equal(entry->key, key))
            key_line = entry->line;
        if (strncmp(entry->key, key, dot + 1) == 0)
            section_end = entry->line;
    }
    g_autofree char *quoted = quote(value);
    const char *ending =
        file->lines->len && g_str_has_suffix(file->lines->pdata[0], "\r") ? "\r" : "";
    if (!section_end) {
        g_ptr_array_add(file->lines, g_strdup_printf("[%.*s]%s", (int)dot, key, ending));
        section_end = file->lines->len;
    }
    if (key_line)
        replace_value(file, key_line, quoted);
    else
        g_ptr_array_insert(file->lines, (gint)section_end,
                           g_strdup_printf("\t%s = %s%s", key + dot + 1, quoted, ending));
    parse(file);
}

bool config_file_write(const ConfigFile *file, GError **error)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < file->lines->len; i++)
        g_string_append_printf(text, "%s\n", (const char *)file->lines->pdata[i]);

    /* A link, as into a folder of dotfiles, stays a link. */
    g_autofree char *real_path = realpath(file->path, NULL);
    const char *path = real_path ? real_path : file->path;
    struct stat status = {.st_mode = S_IFREG | 0644};
    stat(path, &status);
    if (!S_ISREG(status.st_mode))
        return error_set(error, "cannot write %s: it is not a regular file", path);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(GError) failure = NULL;
    if (g_mkdir_with_parents(folder, 0755) != 0)
        return error_set(error, "cannot make %s: %s", folder, g_strerror(errno));
    return g_file_set_contents_full(path, text->str, (gssize)text->len,
                                    G_FILE_SET_CONTENTS_CONSISTENT, (int)(status.st_mode & 0777),
                                    &failure) ||
           error_set(error, "cannot write %s: %s", path, failure->message);
}
