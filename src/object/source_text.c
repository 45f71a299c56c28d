#include "object/source_text.h"

#define BYTE_ORDER_MARK "\ufeff"

enum {
    LARGEST_FILE = 64 * 1024 * 1024,
    LONGEST_LINE = 1000, /* In characters. Generated files have lines of megabytes. */
    TAB_STOP = 8,
};

static char *clean_line(const char *start, const char *end)
{
    GString *line = g_string_new(NULL);
    for (size_t column = 0; start < end && line->len < (size_t)4 * LONGEST_LINE; start++) {
        bool begins_character = (*start & 0xc0) != 0x80;
        if (begins_character && column >= LONGEST_LINE)
            break;
        size_t spaces = *start == '\t' ? TAB_STOP - column % TAB_STOP : 0;
        if (spaces)
            g_string_append_printf(line, "%*s", (int)spaces, "");
        else if (*start)
            g_string_append_c(line, *start);
        else
            g_string_append(line, "\\x00");
        column += spaces ? spaces : begins_character;
    }
    return g_strchomp(g_string_free(g_string_append(line, start < end ? "..." : ""), FALSE));
}

/* As for a compiler, a line ends with LF, CRLF or CR. */
static void split_lines(GPtrArray *lines, const char *next, const char *end)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    if ((size_t)(end - next) >= mark && memcmp(next, BYTE_ORDER_MARK, mark) == 0)
        next += mark;
    while (next < end) {
        const char *stop = next;
        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        g_ptr_array_add(lines, clean_line(next, stop));
        next = stop + (stop < end) + (end - stop > 1 && stop[0] == '\r' && stop[1] == '\n');
    }
}

static char *say_where_sought(const Search *search, const char *path)
{
    g_autoptr(GPtrArray) places = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    search_add_places(search, path, places);
    for (guint i = 0; search->packed_root && i < places->len; i++) {
        if (g_str_has_prefix(places->pdata[i], search->packed_root)) {
            g_free(places->pdata[i]);
            places->pdata[i] = g_strdup("the archive");
        }
    }
    for (const char *const *folders = search->source_paths; *folders; folders++)
        g_ptr_array_add(places, g_strconcat("under ", *folders, NULL));
    g_autofree char *list = g_strjoinv(", ", (char **)places->pdata);
    g_autofree char *name = g_path_get_basename(path);
    return g_strdup_printf("no source for %s: looked in %s; say where it is with --source-path "
                           "or --path-map",
                           name, list);
}

/* Returns the trouble, if any. */
static char *read_source(GPtrArray *lines, const ElfFile *binary, const char *name,
                         const char *path)
{
    g_autoptr(GError) error = NULL;
    struct stat status;
    /* A file of the kernel's claims to be empty, and reading it might never end. */
    if (stat(path, &status) != 0 || status.st_size == 0 || status.st_size > LARGEST_FILE)
        return g_strdup_printf("%s is empty or larger than 64 MiB, so it is not shown", path);
    g_autofree char *contents = NULL;
    gsize size;
    if (!g_file_get_contents(path, &contents, &size, &error))
        return g_strdup(error->message);
    split_lines(lines, contents, contents + size);
    if (binary && binary->path && status.st_mtime > binary->status.st_mtime)
        return g_strdup_printf("%s is newer than %s, so its lines may not match: give the source "
                               "that was built with --path-map, or build and record again",
                               path, name);
    return NULL;
}

SourceText *source_text_open(const Search *search, const ElfFile *binary, const char *name,
                             const char *path)
{
    SourceText *text = g_new(SourceText, 1);
    text->lines = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *found = search_find_source(search, path);
    text->trouble =
        found ? read_source(text->lines, binary, name, found) : say_where_sought(search, path);
    return text;
}

SourceText *source_text_new(Object *object, const char *path)
{
    return source_text_open(object_search(object), object_file(object), object_short_name(object),
                            path);
}

void source_text_free(SourceText *text)
{
    g_ptr_array_unref(text->lines);
    g_free(text->trouble);
    g_free(text);
}
