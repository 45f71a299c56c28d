#include "object/vdso.h"

#include "base/descriptor.h"
#include "core/cpu.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LARGEST_VDSO = 1 << 20,
    STAND_IN_ADDRESS = 0x8048000,
};

typedef struct {
    Elf32_Ehdr header;
    Elf32_Phdr segment;
    uint8_t code[32];
} Program;

/* It says on its standard input that it has started, and waits there to be let go. */
static const Program stand_in = {
    .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_EXEC,
               .e_machine = EM_386,
               .e_version = EV_CURRENT,
               .e_entry = STAND_IN_ADDRESS + offsetof(Program, code),
               .e_phoff = offsetof(Program, segment),
               .e_ehsize = sizeof(Elf32_Ehdr),
               .e_phentsize = sizeof(Elf32_Phdr),
               .e_phnum = 1},
    .segment = {.p_type = PT_LOAD,
                .p_vaddr = STAND_IN_ADDRESS,
                .p_filesz = sizeof(Program),
                .p_memsz = sizeof(Program),
                .p_flags = PF_R | PF_X},
    .code = "\x31\xdb\x89\xe1\x6a\x01\x5a" /* The arguments: 0, the stack, 1. */
            "\x6a\x04\x58\xcd\x80"         /* write */
            "\x6a\x03\x58\xcd\x80"         /* read */
            "\x6a\x01\x58\xcd\x80",        /* exit */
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

static ElfFile *read_from_process(int32_t pid, unsigned word_size)
{
    uint64_t start;
    uint64_t end;
    if (!find_mapping(pid, &start, &end) || end - start > LARGEST_VDSO)
        return NULL;
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
    g_auto(Descriptor) memory = open(path, O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return NULL;
    size_t size = end - start;
    g_autofree uint8_t *image = g_malloc(size);
    bool whole = pread(memory, image, size, (off_t)start) == (ssize_t)size;
    g_autoptr(ElfFile) file = whole ? elf_file_from_memory(image, size) : NULL;
    return file && file->word_size == word_size &&
                   (word_size == 8 || file->header.e_machine == EM_386)
               ? g_steal_pointer(&file)
               : NULL;
}

static bool start_stand_in(int input, pid_t *pid)
{
    g_auto(Descriptor) program = memfd_create("sonde-vdso32", MFD_CLOEXEC);
    if (program < 0 || write(program, &stand_in, sizeof stand_in) != sizeof stand_in)
        return false;
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", program);
    char *arguments[] = {path, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    int error = posix_spawn(pid, path, &actions, NULL, arguments, &arguments[1]);
    posix_spawn_file_actions_destroy(&actions);
    return error == 0;
}

static ElfFile *read_from_stand_in(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return NULL;
    g_auto(Descriptor) own_end = ends[0];
    pid_t pid;
    bool started = start_stand_in(ends[1], &pid);
    close(ends[1]);
    if (!started)
        return NULL;
    char ready;
    ElfFile *file = read(own_end, &ready, 1) == 1 ? read_from_process(pid, 4) : NULL;
    shutdown(own_end, SHUT_RDWR);
    waitpid(pid, NULL, 0);
    return file;
}

ElfFile *vdso_read_narrow(int32_t pid)
{
    ElfFile *file = read_from_process(pid, 4);
    return file ? file : read_from_stand_in();
}

bool vdso_own_is_narrow(void)
{
    struct utsname system;
    uname(&system);
    const Cpu *cpu = cpu_find(system.machine);
    return cpu && cpu->word_size > sizeof(void *);
}

ElfFile *vdso_read_wide(int32_t pid)
{
    return read_from_process(pid, 8);
}
