/* What code a stack passes through, as the loader has it. It opens no file, since another thread
 * may be counting on the next descriptor. */
#include "collector/shortcut.h"
#include "collector/timer.h"
#include "core/nanoseconds.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

enum {
    TOLD_BITS = 14,
};

typedef struct {
    const struct link_map *library;
    const ElfW(Phdr) * segments;
    size_t count;
} Layout;

/* What the recorder knows. A key that is pushed out is merely told again. */
static _Atomic uint64_t told[1 << TOLD_BITS];

static bool is_program(const struct link_map *library)
{
    return !library->l_prev && !library->l_name[0];
}

static Layout find_layout(const struct dl_find_object *object)
{
    const struct link_map *library = object->dlfo_link_map;
    if (is_program(library))
        return (Layout){library, (const void *)getauxval(AT_PHDR), getauxval(AT_PHNUM)};
    const ElfW(Ehdr) *header = object->dlfo_map_start;
    if (!memory_is_readable((uintptr_t)header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return (Layout){library};
    uintptr_t start = (uintptr_t)header + header->e_phoff;
    bool is_mapped = memory_is_readable(start) &&
                     memory_is_readable(start + header->e_phnum * sizeof(ElfW(Phdr)));
    return (Layout){library, (const void *)start, is_mapped ? header->e_phnum : 0};
}

static uintptr_t round_up(uintptr_t size, uintptr_t unit)
{
    return (size + unit - 1) & -unit;
}

static void read_build_id(const Layout *layout, const ElfW(Phdr) * notes, CodeMessage *code)
{
    uintptr_t unit = notes->p_align == 8 ? 8 : 4;
    uintptr_t at = layout->library->l_addr + notes->p_vaddr;
    uintptr_t end = at + notes->p_memsz;
    if (!memory_is_readable(at) || !memory_is_readable(end - 1))
        return;
    while (at + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *note = (const void *)at;
        if (note->n_namesz > end - at || note->n_descsz > end - at)
            return;
        uintptr_t value = round_up((uintptr_t)(note + 1) + note->n_namesz, unit);
        at = round_up(value + note->n_descsz, unit);
        if (at <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
            memcmp(note + 1, "GNU", sizeof "GNU") == 0 && note->n_descsz <= sizeof code->build_id) {
            code->build_id_size = note->n_descsz;
            memcpy(code->build_id, (const void *)value, note->n_descsz);
        }
    }
}

static char *append_number(char *at, uint64_t number, unsigned base)
{
    uint64_t place = 1;
    while (number / place >= base)
        place *= base;
    for (; place; place /= base)
        *at++ = "0123456789abcdef"[number / place % base];
    return at;
}

static bool read_link(const char *link, CodeMessage *code)
{
    ssize_t length = readlink(link, code->path, sizeof code->path - 1);
    code->path[length > 0 ? length : 0] = '\0';
    return length > 0;
}

/* The kernel's name for the file is absolute, and says if it has been deleted or replaced. The
 * loader's may mean another file by now, so it will do only beside a build id. */
static void find_path(const Layout *layout, int32_t tid, CodeMessage *code)
{
    char link[80];
    char *at = append_number(stpcpy(link, "/proc/"), (uint64_t)tid, 10);
    at = append_number(stpcpy(at, "/map_files/"), code->start, 16);
    *append_number(stpcpy(at, "-"), code->start + code->size, 16) = '\0';
    if (read_link(link, code) || !code->build_id_size)
        return;
    const char *name = layout->library->l_name;
    if (is_program(layout->library))
        read_link("/proc/self/exe", code);
    else if (strlen(name) < sizeof code->path)
        stpcpy(code->path, name);
}

static void identify_file(CodeMessage *code)
{
    struct stat64 status;
    if (stat64(code->path, &status) != 0) {
        code->path[0] = '\0';
        return;
    }
    code->inode = status.st_ino;
    code->file_size = (uint64_t)status.st_size;
    code->modified_ns = nanoseconds_of(status.st_mtim);
}

static bool send_code(Thread *thread, const CodeMessage *code)
{
    return collector_send(thread, MESSAGE_CODE, code,
                          offsetof(CodeMessage, path) + strlen(code->path) + 1);
}

static CodeMessage *begin_code(const Thread *thread, uintptr_t start, uintptr_t end)
{
    CodeMessage *code = &thread->timer->scratch.code;
    memset(code, 0, offsetof(CodeMessage, path) + 1);
    code->start = start;
    code->size = end - start;
    return code;
}

static bool send_segment(Thread *thread, const Layout *layout, const ElfW(Phdr) * segment)
{
    uintptr_t page = getauxval(AT_PAGESZ);
    uintptr_t start = layout->library->l_addr + segment->p_vaddr;
    CodeMessage *code =
        begin_code(thread, start & -page, round_up(start + segment->p_filesz, page));
    code->offset = segment->p_offset & -page;
    for (size_t i = 0; i < layout->count; i++) {
        if (layout->segments[i].p_type == PT_NOTE)
            read_build_id(layout, &layout->segments[i], code);
    }
    if (code->start == getauxval(AT_SYSINFO_EHDR))
        stpcpy(code->path, "[vdso]");
    else
        find_path(layout, thread->tid, code);
    if (!code->build_id_size && code->path[0] == '/')
        identify_file(code);
    return send_code(thread, code);
}

static bool send_object(Thread *thread, const struct dl_find_object *object)
{
    Layout layout = find_layout(object);
    if (layout.count == 0)
        return send_code(thread, begin_code(thread, (uintptr_t)object->dlfo_map_start,
                                            (uintptr_t)object->dlfo_map_end));
    for (size_t i = 0; i < layout.count; i++) {
        const ElfW(Phdr) *segment = &layout.segments[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X) &&
            !send_segment(thread, &layout, segment))
            return false;
    }
    return true;
}

/* Code of no library is told too, a page at a time, in case one has been there before. */
static bool send_place(Thread *thread, uintptr_t place, uint64_t era)
{
    struct dl_find_object object;
    bool is_loaded = _dl_find_object((void *)place, &object) == 0;
    uintptr_t start = is_loaded ? (uintptr_t)object.dlfo_map_start : place & -(uintptr_t)PROBE_SIZE;
    uintptr_t extent = is_loaded ? (uintptr_t)object.dlfo_map_end : 0;
    uint64_t key = hash_frame(hash_frame(hash_frame(0, era), start), extent) | 1;
    _Atomic uint64_t *slot = &told[key >> (64 - TOLD_BITS)];
    if (*slot == key)
        return true;
    if (!(is_loaded ? send_object(thread, &object)
                    : send_code(thread, begin_code(thread, start, start + PROBE_SIZE))))
        return false;
    *slot = key;
    return true;
}

bool timer_send_code(Thread *thread, const StackMessage *stack, uint64_t era)
{
    if (!thread->timer)
        return false;
    timer_send_name(thread);
    for (uint32_t i = 0; i < stack->depth; i++) {
        uint64_t frame = stack->frames[i];
        uint64_t place = frame & FRAME_WAS_INTERRUPTED ? frame & ~FRAME_WAS_INTERRUPTED : frame - 1;
        if (!send_place(thread, (uintptr_t)place, era))
            return false;
    }
    return true;
}
