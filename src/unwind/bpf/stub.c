#include "unwind/bpf/stub.h"

#include "base/error.h"
#include "unwind/bpf/program.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <unistd.h>

static int create_array(void)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.map_type = BPF_MAP_TYPE_PROG_ARRAY;
    attr.key_size = attr.value_size = sizeof(uint32_t);
    attr.max_entries = 1;
    g_strlcpy(attr.map_name, "sonde_successor", sizeof attr.map_name);
    return program_call(BPF_MAP_CREATE, &attr);
}

/* Before Linux 6.3 the kernel fills in the call chain that bpf_get_stack reads only if the program
 * on the event calls that helper: a successor's call does not count. So the stub of a sampled event
 * has such a call, with flags that make it fail at once. */
static int load_instructions(WalkerHook hook, int array, bool asks_for_chain)
{
    const struct bpf_insn ask = {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_get_stack};
    const struct bpf_insn nothing = {BPF_JMP | BPF_JA};
    const struct bpf_insn instructions[] = {
        /* bpf_tail_call(context, array, 0); */
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_6, BPF_REG_1},
        {BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, .imm = array},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, .imm = 0},
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call},
        /* bpf_get_stack(context, &local, 0, -1); */
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_6},
        {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_2, BPF_REG_10},
        {BPF_ALU64 | BPF_ADD, BPF_REG_2, .imm = -8},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, .imm = 0},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_4, .imm = -1},
        asks_for_chain ? ask : nothing,
        /* return 1; */
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 1},
        {BPF_JMP | BPF_EXIT},
    };
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.prog_type = hook == WALKER_HOOK_PROBE ? BPF_PROG_TYPE_KPROBE : BPF_PROG_TYPE_PERF_EVENT;
    attr.insns = (uintptr_t)instructions;
    attr.insn_cnt = G_N_ELEMENTS(instructions);
    attr.license = (uintptr_t) "Dual MIT/GPL";
    g_strlcpy(attr.prog_name, "sonde_stub", sizeof attr.prog_name);
    return program_call(BPF_PROG_LOAD, &attr);
}

bool stub_init(Stub *stub, WalkerHook hook, GError **error)
{
    *stub = STUB_NONE;
    stub->successor = create_array();
    if (stub->successor >= 0)
        stub->program = load_instructions(hook, stub->successor, hook == WALKER_HOOK_SAMPLE);
    if (stub->program >= 0)
        return true;
    int cause = errno;
    if (cause == EPERM || cause == EACCES)
        return error_set_code(error, cause, "it needs root, or CAP_BPF and CAP_PERFMON");
    return error_set_code(error, cause, "this kernel does not run BPF programs on events: %s",
                          g_strerror(cause));
}

void stub_clear(Stub *stub)
{
    if (stub->program >= 0)
        close(stub->program);
    if (stub->for_precise >= 0)
        close(stub->for_precise);
    if (stub->successor >= 0)
        close(stub->successor);
    *stub = STUB_NONE;
}

static bool set_program(int event_fd, int program)
{
    return ioctl(event_fd, PERF_EVENT_IOC_SET_BPF, program) == 0;
}

/* A precise event refuses a program that asks for the chain. Its PMU fills that in unasked. */
bool stub_attach(Stub *stub, int event_fd, GError **error)
{
    if (set_program(event_fd, stub->program))
        return true;
    if (errno == EPROTO) {
        if (stub->for_precise < 0)
            stub->for_precise = load_instructions(WALKER_HOOK_SAMPLE, stub->successor, false);
        if (stub->for_precise >= 0 && set_program(event_fd, stub->for_precise))
            return true;
    }
    int cause = errno;
    return error_set_code(error, cause, "the kernel would not run it on an event: %s",
                          g_strerror(cause));
}

bool stub_hand_over(const Stub *stub, int program, GError **error)
{
    uint32_t index = 0;
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.map_fd = (uint32_t)stub->successor;
    attr.key = (uintptr_t)&index;
    attr.value = (uintptr_t)&program;
    if (program_call(BPF_MAP_UPDATE_ELEM, &attr) != 0)
        return error_set(error, "the kernel would not switch to its program: %s",
                         g_strerror(errno));
    return true;
}
