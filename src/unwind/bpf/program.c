#include "unwind/bpf/program.h"

#include "base/error.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#define KERNEL_TYPES "/sys/kernel/btf/vmlinux"

enum {
    OUTPUT_PER_CPU = 2 << 20, /* An eighth of a second of 2,048 frames at 999 Hz. */
    LARGEST_OUTPUT = 64 << 20,
    MISSES_SIZE = 64 << 10,
};

extern const char walk_bpf[];
extern const size_t walk_bpf_size;

static const struct {
    const char *machine;
    SavedFrame frame;
} machines[] = {
    /* r15 to r12, bp, bx, r11 to r8, ax, cx, dx, si, di, orig_ax, ip, cs, flags, sp, ss. */
    {"x86_64",
     {21, {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16}, 17, 3, 0xffff, 0x33}},
    /* x0 to x30, sp, pc, pstate. */
    {"aarch64",
     {34,
      {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
       17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
      33,
      0xf,
      0x1f,
      0}},
};

int program_call(enum bpf_cmd command, union bpf_attr *attr)
{
    return (int)syscall(SYS_bpf, command, attr, sizeof *attr);
}

static bool describe_machine(Settings *settings, const Cpu **cpu, GError **error)
{
    struct utsname system;
    uname(&system);
    if (strverscmp(system.release, "6.1") < 0)
        return error_set(error, "it needs Linux 6.1 or later, and this is %s", system.release);
    for (size_t i = 0; sizeof(void *) == sizeof(uint64_t) && i < G_N_ELEMENTS(machines); i++) {
        if (g_str_equal(machines[i].machine, system.machine)) {
            *cpu = cpu_find(system.machine);
            settings->cpu = **cpu;
            settings->frame = machines[i].frame;
            settings->page_bits = (uint8_t)__builtin_ctz((unsigned)getpagesize());
            return true;
        }
    }
    return error_set(error, "it needs a 64-bit sonde on x86-64 or arm64");
}

bool program_is_possible(GError **error)
{
    Settings settings;
    const Cpu *cpu;
    if (!describe_machine(&settings, &cpu, error))
        return false;
    if (access(KERNEL_TYPES, R_OK) != 0)
        return error_set(error, "it needs " KERNEL_TYPES ", from a kernel that was built with "
                                "CONFIG_DEBUG_INFO_BTF");
    return true;
}

static struct bpf_map *find_map(const Program *program, const char *name)
{
    return program->libbpf.bpf_object__find_map_by_name(program->object, name);
}

static struct bpf_program *find_part(const Program *program, const char *name)
{
    return program->libbpf.bpf_object__find_program_by_name(program->object, name);
}

static uint32_t choose_output_size(void)
{
    uint32_t size = 2 * OUTPUT_PER_CPU;
    while (size < LARGEST_OUTPUT && size / OUTPUT_PER_CPU < g_get_num_processors())
        size *= 2;
    return size;
}

static bool configure(Program *program, const ProgramOptions *options, GError **error)
{
    uint32_t output_size = choose_output_size();
    Settings settings = {.wake_size = output_size / 4,
                         .hook_count = options->probes ? WALKER_HOOK_COUNT : 1,
                         .both_paths = options->both_paths};
    if (!describe_machine(&settings, &program->cpu, error))
        return false;
    const struct {
        const char *name;
        uint32_t size;
    } sizes[] = {
        {"sonde_walks", (uint32_t)program->libbpf.libbpf_num_possible_cpus() * settings.hook_count},
        {"sonde_shared", 1},
        {"sonde_rules", RULE_LIMIT},
        {"sonde_rows", (program->row_limit + ROWS_PER_PAGE - 1) / ROWS_PER_PAGE},
        {"sonde_slots", SLOT_COUNT},
        {"sonde_output", output_size},
        {"sonde_misses", MISSES_SIZE},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++)
        program->libbpf.bpf_map__set_max_entries(find_map(program, sizes[i].name), sizes[i].size);
    program->libbpf.bpf_program__set_autoload(find_part(program, "sonde_probe"), options->probes);
    if (program->libbpf.bpf_map__set_initial_value(find_map(program, ".rodata"), &settings,
                                                   sizeof settings) != 0)
        return error_set(error, "its program does not match its loader; rebuild sonde");
    return true;
}

static int map_descriptor(const Program *program, const char *name)
{
    return program->libbpf.bpf_map__fd(find_map(program, name));
}

static void *map_memory(const Program *program, const char *name, size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, map_descriptor(program, name), 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static bool take_hold(Program *program, GError **error)
{
    typeof(bpf_program__fd) *descriptor_of = program->libbpf.bpf_program__fd;
    program->hooks[WALKER_HOOK_SAMPLE] = descriptor_of(find_part(program, "sonde_sample"));
    program->hooks[WALKER_HOOK_PROBE] = descriptor_of(find_part(program, "sonde_probe"));
    program->identify = descriptor_of(find_part(program, "sonde_identify"));
    program->output = map_descriptor(program, "sonde_output");
    program->misses = map_descriptor(program, "sonde_misses");
    program->shared = map_memory(program, "sonde_shared", sizeof(Shared));
    program->slots = map_memory(program, "sonde_slots", SLOT_COUNT * sizeof(Slot));
    program->rules = map_memory(program, "sonde_rules", RULE_LIMIT * sizeof(KernelRule));
    program->rows = map_memory(program, "sonde_rows", program->row_limit * sizeof(KernelRow));
    if (!program->shared || !program->slots || !program->rules || !program->rows)
        return error_set(error, "cannot map its tables: %s", g_strerror(errno));
    return true;
}

static uint64_t tag_address(const Program *program, uintptr_t address)
{
    uint64_t argument = address;
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.test.prog_fd = (uint32_t)program->identify;
    attr.test.ctx_in = (uintptr_t)&argument;
    attr.test.ctx_size_in = sizeof argument;
    bool found = program_call(BPF_PROG_TEST_RUN, &attr) == 0 && attr.test.retval;
    return found ? program->shared->tag : TAG_NONE;
}

uint64_t program_tag_file(const Program *program, int descriptor)
{
    void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (page == MAP_FAILED)
        return TAG_NONE;
    uint64_t tag = tag_address(program, (uintptr_t)page);
    munmap(page, 1);
    return tag;
}

static bool load(Program *program, const ProgramOptions *options, GError **error)
{
    static const char *const names[] = {PROGRAM_FUNCTIONS(LIBRARY_NAME) NULL};
    if (!library_load("libbpf.so.1", names, &program->libbpf, error))
        return false;
    if (!g_getenv("SONDE_BPF_LOG"))
        program->libbpf.libbpf_set_print(NULL);
    struct bpf_object_open_opts open = {.sz = sizeof open, .object_name = "sonde"};
    program->object = program->libbpf.bpf_object__open_mem(walk_bpf, walk_bpf_size, &open);
    if (!program->object)
        return error_set(error, "libbpf cannot read its program: %s", g_strerror(errno));
    if (!configure(program, options, error))
        return false;
    int status = program->libbpf.bpf_object__load(program->object);
    if (status != 0)
        return error_set(error, "the kernel refused its program: %s; SONDE_BPF_LOG=1 shows why",
                         g_strerror(-status));
    if (!take_hold(program, error))
        return false;
    /* This also tells the program our pid namespace. */
    if (tag_address(program, (uintptr_t)walk_bpf) == TAG_NONE)
        return error_set(error, "it cannot read this kernel's tree of mappings");
    return true;
}

Program *program_load(const ProgramOptions *options, GError **error)
{
    g_autoptr(Program) program = g_new0(Program, 1);
    program->row_limit = options->row_limit;
    return load(program, options, error) ? g_steal_pointer(&program) : NULL;
}

void program_free(Program *program)
{
    if (program->shared)
        munmap(program->shared, sizeof(Shared));
    if (program->slots)
        munmap(program->slots, SLOT_COUNT * sizeof(Slot));
    if (program->rules)
        munmap(program->rules, RULE_LIMIT * sizeof(KernelRule));
    if (program->rows)
        munmap(program->rows, program->row_limit * sizeof(KernelRow));
    if (program->object)
        program->libbpf.bpf_object__close(program->object);
    g_free(program);
}
