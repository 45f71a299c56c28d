/* The unwinder at every instruction of real programs. They run a step at a time under ptrace, and
 * the right answer is a shadow stack of the calls that were seen to happen. */
#include "unit.h"

#include "unwind/stack_copy.h"

#include <elf.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#ifdef __x86_64__

enum {
    USER32_CS = 0x23,
    LONGEST_CALL = 8,
};

typedef struct {
    uint64_t address;
    uint64_t stack; /* The call has returned when `address` is reached with the stack above this. */
} Call;

typedef struct {
    pid_t pid;
    int memory;
    struct user_regs_struct registers;
    ObjectStore *store;
    AddressSpace space;
    Unwinder *unwinder;
    Call calls[64];
    unsigned call_count;
    Stack stack;
    uint8_t bytes[32768];
} Tracee;

static void read_maps(Tracee *tracee)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", tracee->pid);
    g_autofree char *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; **line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, " ", 6);
        if (fields[1][2] != 'x')
            continue;
        ObjectKey key = {.path = g_strstrip(fields[5])};
        key.kind = key.path[0] == '/'                ? OBJECT_FILE
                   : g_str_equal(key.path, "[vdso]") ? OBJECT_VDSO
                                                     : OBJECT_ANONYMOUS;
        Mapping mapping = {
            .start = g_ascii_strtoull(fields[0], NULL, 16),
            .end = g_ascii_strtoull(strchr(fields[0], '-') + 1, NULL, 16),
            .offset = g_ascii_strtoull(fields[2], NULL, 16),
            .object = object_store_get(tracee->store, &key, tracee->pid),
        };
        address_space_map(&tracee->space, &mapping);
    }
}

static void unwind(Tracee *tracee)
{
    const struct user_regs_struct *r = &tracee->registers;
    if (!address_space_find(&tracee->space, r->rip))
        read_maps(tracee);
    uint64_t words[] = {r->rax, r->rbx, r->rcx, r->rdx, r->rsi, r->rdi, r->rbp, r->rsp, r->rip,
                        r->r8,  r->r9,  r->r10, r->r11, r->r12, r->r13, r->r14, r->r15};
    ssize_t size = pread(tracee->memory, tracee->bytes, sizeof tracee->bytes, (off_t)r->rsp);
    StackCopy copy = {
        .cpu = cpu_find("x86_64"),
        .is_32_bit = r->cs == USER32_CS,
        .register_mask = cpu_find("x86_64")->sample_registers,
        .registers = (const uint8_t *)words,
        .bytes = tracee->bytes,
        .size = (size_t)MAX(size, 0),
    };
    tracee->stack.depth = 0;
    unwinder_walk(tracee->unwinder, &copy, &tracee->space, &tracee->stack);
}

static bool stack_is_right(const Tracee *tracee)
{
    const Stack *stack = &tracee->stack;
    bool is_right = stack->end == UNWIND_END_WHOLE && stack->depth == tracee->call_count + 1;
    for (unsigned i = 1; is_right && i < stack->depth; i++)
        is_right = stack->frames[i].address == tracee->calls[tracee->call_count - i].address;
    if (!is_right)
        print_message("# at %s+%#" PRIx64 ": %u frames of %u, ending with %d\n",
                      object_short_name(stack->frames[0].object), stack->frames[0].offset,
                      stack->depth, tracee->call_count + 1, stack->end);
    return is_right;
}

static void push_call(Tracee *tracee, uint64_t address, uint64_t stack)
{
    assert_true(tracee->call_count < G_N_ELEMENTS(tracee->calls));
    tracee->calls[tracee->call_count++] = (Call){address, stack};
}

static void follow_calls(Tracee *tracee, const struct user_regs_struct *before, bool signalled)
{
    const struct user_regs_struct *now = &tracee->registers;
    size_t word = now->cs == USER32_CS ? 4 : 8;
    uint64_t top = 0;
    if (now->rsp < before->rsp)
        assert_int_equal(pread(tracee->memory, &top, word, (off_t)now->rsp), word);
    bool is_call =
        now->rsp == before->rsp - word && top - before->rip - 1 < LONGEST_CALL && now->rip != top;
    const Call *last = tracee->call_count ? &tracee->calls[tracee->call_count - 1] : NULL;
    if (signalled)
        push_call(tracee, before->rip, before->rsp - 1);
    if (signalled || is_call)
        push_call(tracee, top, now->rsp);
    else if (last && now->rip == last->address && now->rsp > last->stack)
        tracee->call_count--;
}

/* Returns the signal that stopped the program, or 0 once it has ended. */
static int resume(Tracee *tracee, enum __ptrace_request request, int signal_number)
{
    int status;
    assert_int_equal(ptrace(request, tracee->pid, 0, (long)signal_number), 0);
    assert_int_equal(waitpid(tracee->pid, &status, 0), tracee->pid);
    if (!WIFSTOPPED(status)) {
        assert_int_equal(status, 0);
        return 0;
    }
    assert_int_equal(ptrace(PTRACE_GETREGS, tracee->pid, 0, &tracee->registers), 0);
    return WSTOPSIG(status);
}

static void run_to_entry_point(Tracee *tracee)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/auxv", tracee->pid);
    g_autofree char *vector = NULL;
    size_t size;
    assert_true(g_file_get_contents(path, &vector, &size, NULL));
    size_t word = tracee->registers.cs == USER32_CS ? 4 : 8;
    uint64_t entry = 0;
    for (size_t i = 0; i + 2 * word <= size; i += 2 * word) {
        if (vector[i] == AT_ENTRY)
            memcpy(&entry, vector + i + word, word);
    }
    long code = ptrace(PTRACE_PEEKTEXT, tracee->pid, entry, 0);
    ptrace(PTRACE_POKETEXT, tracee->pid, entry, 0xccL);
    assert_int_equal(resume(tracee, PTRACE_CONT, 0), SIGTRAP);
    ptrace(PTRACE_POKETEXT, tracee->pid, entry, code);
    tracee->registers.rip = entry;
    ptrace(PTRACE_SETREGS, tracee->pid, 0, &tracee->registers);
}

/* False if ptrace is forbidden. */
static bool start(Tracee *tracee, const char *program)
{
    tracee->pid = fork();
    if (tracee->pid == 0) {
        if (ptrace(PTRACE_TRACEME, 0, 0, 0) == 0)
            execle(program, program, NULL, (char *[]){NULL});
        _exit(1);
    }
    int status;
    assert_int_equal(waitpid(tracee->pid, &status, 0), tracee->pid);
    if (!WIFSTOPPED(status))
        return false;
    ptrace(PTRACE_SETOPTIONS, tracee->pid, 0, (long)PTRACE_O_EXITKILL);
    ptrace(PTRACE_GETREGS, tracee->pid, 0, &tracee->registers);
    g_autofree char *path = g_strdup_printf("/proc/%d/mem", tracee->pid);
    tracee->memory = open(path, O_RDONLY | O_CLOEXEC);
    return true;
}

static void trace(Tracee *tracee)
{
    unsigned steps = 0;
    unsigned wrong = 0;
    unsigned signals = 0;
    for (int stop = SIGTRAP; stop; steps++) {
        unwind(tracee);
        wrong += !stack_is_right(tracee);
        assert_true(wrong < 40);
        struct user_regs_struct before = tracee->registers;
        bool signalled = stop == SIGUSR1 || stop == SIGUSR2;
        signals += signalled;
        stop = resume(tracee, PTRACE_SINGLESTEP, signalled ? stop : 0);
        if (stop)
            follow_calls(tracee, &before, signalled);
    }
    print_message("# %u instructions\n", steps);
    assert_int_equal(signals, 2);
    assert_int_equal(wrong, 0);
}

static bool build(const char *compiler, const char *program)
{
    g_autofree char *source = g_shell_quote(TEST_PROGRAMS "/obstacles.c");
    g_autofree char *command = g_strdup_printf("%s -O2 %s -o %s", compiler, source, program);
    int status;
    return g_spawn_command_line_sync(command, NULL, NULL, &status, NULL) && status == 0;
}

static void check(const char *compiler, bool with_loader)
{
    g_autofree char *folder = g_dir_make_tmp("sonde-test-XXXXXX", NULL);
    g_autofree char *program = g_build_filename(folder, "obstacles", NULL);
    assert_true(build(compiler, program));
    g_autoptr(ObjectStore) store = object_store_new(&(ObjectStoreOptions){.live = true});
    g_autoptr(Unwinder) unwinder = unwinder_new();
    g_autofree Tracee *tracee = g_new0(Tracee, 1);
    tracee->store = store;
    tracee->unwinder = unwinder;
    bool started = start(tracee, program);
    if (started) {
        if (!with_loader)
            run_to_entry_point(tracee);
        trace(tracee);
        close(tracee->memory);
    }
    address_space_clear(&tracee->space);
    g_unlink(program);
    g_rmdir(folder);
    if (!started) {
        print_message("# the program cannot be run under ptrace here\n");
        skip();
    }
}

static void from_the_loader(void **state)
{
    check(*state, true);
}

static void from_the_entry_point(void **state)
{
    check(*state, false);
}

#define BUILT_BY(compiler)                                                                         \
    {                                                                                              \
        compiler, from_the_entry_point, .initial_state = (compiler)                                \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(from_the_loader, "gcc"),
        BUILT_BY("gcc -no-pie -fno-pie"),
        BUILT_BY("gcc -static"),
        BUILT_BY("gcc -static-pie"),
        BUILT_BY("gcc -fcf-protection -Wl,-z,ibtplt,--no-ld-generated-unwind-info"),
        BUILT_BY("gcc -g -gz -fno-asynchronous-unwind-tables"),
        BUILT_BY("gcc -fuse-ld=lld"),
        BUILT_BY("gcc -fuse-ld=lld -no-pie -fno-pie"),
        BUILT_BY("gcc -fuse-ld=lld -static"),
        BUILT_BY("gcc -fuse-ld=mold"),
        BUILT_BY("gcc -fuse-ld=mold -no-pie -fno-pie"),
        BUILT_BY("gcc -fuse-ld=mold -static"),
        BUILT_BY("clang"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

static void needs_x86_64(void **state)
{
    skip();
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(needs_x86_64)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif
