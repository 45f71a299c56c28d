#include "record/preload.h"

#include "base/descriptor.h"
#include "record/collector_folder.h"

#include <fcntl.h>
#include <gelf.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

/* On x86 the loader picks a folder by its name for the CPU, so a child of either width finds its
 * own collector. */
#if defined(__x86_64__) || defined(__i386__)
#define PLATFORM_FOLDER "$PLATFORM"
#else
#define PLATFORM_FOLDER "native"
#endif

typedef struct {
    bool is_static;
    bool has_own_allocator;
} Traits;

static bool defines_malloc(Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *symbols = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; symbols && gelf_getsym(symbols, i, &symbol); i++) {
        if (symbol.st_shndx != SHN_UNDEF &&
            g_strcmp0(elf_strptr(elf, header->sh_link, symbol.st_name), "malloc") == 0)
            return true;
    }
    return false;
}

/* The loader itself names no interpreter either, but unlike a static program it has a soname. */
static bool has_soname(Elf_Scn *section)
{
    Elf_Data *entries = elf_getdata(section, NULL);
    GElf_Dyn entry;
    for (int i = 0; entries && gelf_getdyn(entries, i, &entry); i++) {
        if (entry.d_tag == DT_SONAME)
            return true;
    }
    return false;
}

static Traits examine(Elf *elf)
{
    Traits traits = {.is_static = true};
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        traits.is_static &= segment.p_type != PT_INTERP;
    size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL;
         (section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header);) {
        if (header.sh_type == SHT_DYNAMIC && has_soname(section))
            traits.is_static = false;
        if ((header.sh_type == SHT_DYNSYM && defines_malloc(elf, section, &header)) ||
            g_strcmp0(elf_strptr(elf, names, header.sh_name), ".go.buildinfo") == 0)
            traits.has_own_allocator = true;
    }
    return traits;
}

/* The loader then ignores LD_PRELOAD. */
static bool gains_privilege(const char *path)
{
    struct stat file;
    struct statvfs mount;
    if (stat(path, &file) != 0 || (statvfs(path, &mount) == 0 && (mount.f_flag & ST_NOSUID)) ||
        prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1)
        return false;
    return ((file.st_mode & S_ISUID) && file.st_uid != getuid()) ||
           ((file.st_mode & S_ISGID) && (file.st_mode & S_IXGRP) && file.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

bool preload_check(const char *program, const char *flag, bool for_heap, GError **error)
{
    g_autofree char *path = g_find_program_in_path(program);
    if (!path)
        return true;
    if (gains_privilege(path))
        return error_set(error,
                         "%s cannot see into %s, which is setuid, setgid or has capabilities and "
                         "so loads no extra library; record a plain copy of it",
                         flag, program);
    g_auto(Descriptor) fd = open(path, O_RDONLY | O_CLOEXEC);
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    Traits traits = elf_kind(elf) == ELF_K_ELF ? examine(elf) : (Traits){0};
    elf_end(elf);
    if (traits.is_static)
        return error_set(error,
                         "%s cannot see into %s, which is linked statically and so loads no "
                         "library; link it dynamically",
                         flag, program);
    if (for_heap && traits.has_own_allocator)
        return error_set(error,
                         "%s cannot see into %s, which has an allocator of its own built in; link "
                         "it with a shared one, or use that allocator's own profiler",
                         flag, program);
    return true;
}

static void prepend_to_variable(const char *name, const char *first)
{
    const char *rest = g_getenv(name);
    g_autofree char *value = g_strjoin(":", first, rest && *rest ? rest : NULL, NULL);
    g_setenv(name, value, TRUE);
}

bool preload_enable(GError **error)
{
    g_autofree char *folder = collector_folder_find(error);
    if (!folder)
        return false;
    g_autofree char *library = g_build_filename(folder, PLATFORM_FOLDER, COLLECTOR_FILE, NULL);
    prepend_to_variable("LD_PRELOAD", library);
    /* A program built with AddressSanitizer would refuse to start behind another library. */
    prepend_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
    return true;
}
