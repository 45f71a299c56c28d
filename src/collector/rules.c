#include "collector/rules.h"

#include "core/known_code.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LOADER_ENTRY_SIZE = 128,
};

/* The kernel reads the new mask before it finds that there is no such way to apply it. */
bool memory_is_readable(uintptr_t address)
{
    uintptr_t page = address & -(uintptr_t)PROBE_SIZE;
    return page && syscall(SYS_rt_sigprocmask, -1, page, NULL, (size_t)_NSIG / 8) != 0 &&
           errno == EINVAL;
}

static CfiSection section_from(const struct dl_find_object *object, uintptr_t start)
{
    uintptr_t end = (uintptr_t)object->dlfo_map_end;
    uintptr_t size = start >= (uintptr_t)object->dlfo_map_start && start < end ? end - start : 0;
    return (CfiSection){.bytes = (const uint8_t *)start,
                        .size = size < INT32_MAX ? (uint32_t)size : INT32_MAX,
                        .address = start,
                        .word_size = sizeof(void *)};
}

static bool find_in_cfi(const Cpu *cpu, uintptr_t place, RuleScratch *scratch, void *eh_frame_hdr,
                        UnwindRule *rule)
{
    /* Where a program's segments have gaps, the loader gives the bounds of just one. */
    struct dl_find_object object;
    if (_dl_find_object(eh_frame_hdr, &object) != 0)
        return false;
    CfiSection header = section_from(&object, (uintptr_t)eh_frame_hdr);
    CfiIndex index;
    uint32_t rank = cfi_index_parse(&header, &index) ? cfi_index_rank(&index, place) : 0;
    if (rank == 0 || _dl_find_object((void *)(uintptr_t)index.eh_frame_address, &object) != 0)
        return false;
    scratch->section = section_from(&object, (uintptr_t)index.eh_frame_address);
    if (!cfi_parse_function(&scratch->section, cfi_index_entry(&index, rank - 1),
                            &scratch->function) ||
        place >= scratch->function.end)
        return false;
    cfi_program_init(&scratch->program, cpu, &scratch->function);
    while (cfi_program_next(&scratch->program)) {
        if (place < scratch->program.end) {
            unwind_rule_compile(cpu, &scratch->program.row, rule);
            return true;
        }
    }
    return false;
}

/* Constructors are called from there, and it has no CFI. */
static bool is_loader_entry(uintptr_t place)
{
    const ElfW(Ehdr) *loader = (const void *)getauxval(AT_BASE);
    return loader && place - ((uintptr_t)loader + loader->e_entry) < LOADER_ENTRY_SIZE;
}

static bool find_in_code(const Cpu *cpu, uintptr_t pc, bool is_return, UnwindRule *rule)
{
    uintptr_t page = pc & -(uintptr_t)PROBE_SIZE;
    if (!memory_is_readable(pc))
        return false;
    uintptr_t start = memory_is_readable(pc - KNOWN_CODE_REACH) ? pc - KNOWN_CODE_REACH : page;
    uintptr_t end =
        memory_is_readable(pc + KNOWN_CODE_REACH) ? pc + KNOWN_CODE_REACH : page + PROBE_SIZE;
    return known_code_find_rule(cpu, (const uint8_t *)start, end - start, pc - start, is_return,
                                rule);
}

bool rules_find(const Cpu *cpu, uintptr_t pc, bool is_return, RuleScratch *scratch,
                UnwindRule *rule)
{
    uintptr_t place = pc - is_return;
    struct dl_find_object object;
    bool is_in_library = _dl_find_object((void *)place, &object) == 0;
    if (is_in_library && object.dlfo_eh_frame &&
        find_in_cfi(cpu, place, scratch, object.dlfo_eh_frame, rule))
        return true;
    if (is_loader_entry(place))
        *rule = (UnwindRule){.kind = UNWIND_RULE_OUTERMOST};
    else if (!is_in_library || !find_in_code(cpu, pc, is_return, rule))
        *rule = (UnwindRule){.kind = UNWIND_RULE_FRAME_POINTER};
    return is_in_library;
}
