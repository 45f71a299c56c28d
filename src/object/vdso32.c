#include "object/vdso32.h"

#include <fcntl.h>
#include <unistd.h>

enum {
    LARGEST_VDSO = 1 << 20
};

static bool find_mapping(int32_t pid, uint64_t *start, uint64_t *end)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", pid);
    g_autofree char *maps = NULL;
    if (!g_file_get_contents(path, &maps, NULL, NULL))
        return false;
    g_auto(GStrv) lines = g_strsplit(maps, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (g_str_has_suffix(*line, " [vdso]") && !strchr(*line, '/')) {
            char *dash;
            *start = g_ascii_strtoull(*line, &dash, 16);
            *end = g_ascii_strtoull(dash + 1, NULL, 16);
            return true;
        }
    }
    return false;
}

ElfFile *vdso32_read(int32_t pid)
{
    uint64_t start;
    uint64_t end;
    if (!find_mapping(pid, &start, &end) || end > UINT32_MAX || end - start > LARGEST_VDSO)
        return NULL;
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
    int memory = open(path, O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return NULL;
    size_t size = end - start;
    g_autofree uint8_t *image = g_malloc(size);
    bool whole = pread(memory, image, size, (off_t)start) == (ssize_t)size;
    close(memory);
    g_autoptr(ElfFile) file = whole ? elf_file_from_memory(image, size) : NULL;
    return file && file->header.e_machine == EM_386 ? g_steal_pointer(&file) : NULL;
}
