#include "probe/registers.h"

#include "base/error.h"
#include "base/nearest.h"

#include <elf.h>

typedef struct {
    uint16_t machine;
    const char *numbered[CPU_REGISTER_LIMIT];
    const char *others[8]; /* Those that hold no variables. */
    const char *vectors;   /* A regular expression. */
} RegisterSet;

static const RegisterSet register_sets[] = {
    {EM_X86_64,
     {"ax", "dx", "cx", "bx", "si", "di", "bp", "sp", "r8", "r9", "r10", "r11", "r12", "r13", "r14",
      "r15", "ip"},
     {"flags", "cs", "ss", "orig_ax"},
     "^([xyz]?mm|st|k)[0-9]+$"},
    {EM_386,
     {"ax", "cx", "dx", "bx", "sp", "bp", "si", "di", "ip"},
     {"flags", "cs", "ss", "orig_ax", "ds", "es", "fs", "gs"},
     "^([xyz]?mm|st|k)[0-9]+$"},
    {EM_AARCH64,
     {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
      "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
      "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "lr",  "sp",  "pc"},
     {"x30", "pstate"},
     "^[vqdshbz][0-9]+$"},
};

static const RegisterSet *set_of(const Cpu *cpu)
{
    for (size_t i = 0; cpu && i < G_N_ELEMENTS(register_sets); i++) {
        if (register_sets[i].machine == cpu->elf_machine)
            return &register_sets[i];
    }
    return NULL;
}

bool registers_are_known(const Cpu *cpu)
{
    return set_of(cpu) != NULL;
}

const char *register_name(const Cpu *cpu, unsigned number)
{
    const RegisterSet *set = set_of(cpu);
    return set && number < CPU_REGISTER_LIMIT ? set->numbered[number] : NULL;
}

static bool is_spelling_of(const RegisterSet *set, const char *written, const char *name)
{
    if (set->machine == EM_AARCH64 && written[0] == 'w' && name[0] == 'x')
        return g_str_equal(written + 1, name + 1);
    bool has_width = set->machine != EM_AARCH64 && (written[0] == 'r' || written[0] == 'e');
    return g_str_equal(written, name) || (has_width && g_str_equal(written + 1, name));
}

static const char *find_register(const RegisterSet *set, const char *written, GError **error)
{
    g_auto(Nearest) nearest = {.wanted = written};
    for (size_t i = 0; i < CPU_REGISTER_LIMIT + G_N_ELEMENTS(set->others); i++) {
        const char *name =
            i < CPU_REGISTER_LIMIT ? set->numbered[i] : set->others[i - CPU_REGISTER_LIMIT];
        if (name && is_spelling_of(set, written, name))
            return name;
        if (name)
            nearest_offer(&nearest, name, name);
    }
    if (g_regex_match_simple(set->vectors, written, 0, 0))
        error_format(error, 0,
                     "%%%s is a vector or floating-point register, which the kernel cannot fetch",
                     written);
    else
        error_format(error, 0, "there is no register %%%s; the nearest is %%%s", written,
                     nearest.best);
    return NULL;
}

char *registers_respell(const Cpu *cpu, const char *fetch, GError **error)
{
    const RegisterSet *set = set_of(cpu);
    const char *sign = strchr(fetch, '%');
    if (!set || !sign || fetch[0] == '\\')
        return g_strdup(fetch);
    const char *start = sign + 1;
    size_t length = strcspn(start, ")");
    g_autofree char *written = g_strndup(start, length);
    const char *name = find_register(set, written, error);
    return name ? g_strdup_printf("%.*s%s%s", (int)(start - fetch), fetch, name, start + length)
                : NULL;
}
