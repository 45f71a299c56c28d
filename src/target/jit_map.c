#include "target/jit_formats.h"

#include <stdio.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool take_number(char **text, uint64_t *number)
{
    char *start = *text + strspn(*text, " \t");
    *number = g_ascii_strtoull(start, text, 16);
    return g_ascii_isxdigit(*start) && (**text == ' ' || **text == '\t');
}

static void take_line(char *line, JitTable *table)
{
    if (g_str_has_prefix(line, BYTE_ORDER_MARK))
        line += strlen(BYTE_ORDER_MARK);
    uint64_t address;
    uint64_t size;
    if (!take_number(&line, &address) || !take_number(&line, &size) || size > UINT32_MAX ||
        !*g_strstrip(line))
        return;
    jit_table_add(table, &(JitFunction){.address = address,
                                        .size = (uint32_t)size,
                                        .name = arena_string(&table->arena, line)});
}

bool jit_map_read(int fd, JitTable *table, off_t *position)
{
    if (position) {
        bool rewritten = lseek(fd, 0, SEEK_END) < *position;
        *position = lseek(fd, rewritten ? 0 : *position, SEEK_SET);
    }
    FILE *file = fdopen(fd, "r");
    if (!file) {
        close(fd);
        return true;
    }
    g_autoptr(GString) line = g_string_new(NULL);
    for (int byte; line->len <= JIT_MAP_LINE_LIMIT && (byte = getc_unlocked(file)) != EOF;) {
        if (byte != '\n' && byte != '\r') {
            g_string_append_c(line, (char)byte);
            continue;
        }
        if (position)
            *position += (off_t)line->len + 1;
        take_line(line->str, table);
        g_string_truncate(line, 0);
    }
    fclose(file);
    if (line->len > JIT_MAP_LINE_LIMIT)
        return false;
    if (!position)
        take_line(line->str, table);
    return true;
}
