#include "target/jit_formats.h"

#include <stdio.h>
#include <stdlib.h>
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

void jit_map_read(int fd, JitTable *table, off_t *position)
{
    if (position) {
        bool rewritten = lseek(fd, 0, SEEK_END) < *position;
        *position = lseek(fd, rewritten ? 0 : *position, SEEK_SET);
    }
    FILE *file = fdopen(fd, "r");
    if (!file) {
        close(fd);
        return;
    }
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, file)) > 0;) {
        if (position && line[length - 1] != '\n')
            break;
        if (position)
            *position += length;
        take_line(line, table);
    }
    free(line);
    fclose(file);
}
