#include "unwind/bpf/stub.h"

#include "base/error.h"
#include "unwind/bpf/program.h"

#include <errno.h>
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

static int load_instructions(WalkerHook hook, int array)
{
    /* bpf_tail_call(context, array, 0); return 1; */
    const struct bpf_insn instructions[] = {
        {BPF_LD | BPF_DW, BPF_REG_2, BPF_PSEUDO_MAP_FD, .imm = array},
        {0},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3, .imm = 0},
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_tail_call},
        {BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, .imm = 1},
        {BPF_JMP | BPF_EXIT},
    };
    union bpf_attr attr;
    memset(&attr, 0, sizeof attr);
    attr.prog_type = hook == WALKER_HOOK_PROBE ? BPF_PROG_TYPE_KPROBE : BPF_PROG_TYPE_PERF_EVENT;
    attr.insns = (uintptr_t)instructions;
    attr.insn_cnt = G_N_ELEMENTS(instructions);
    attr.license = (uintptr_t) "";
    g_strlcpy(attr.prog_name, "sonde_stub", sizeof attr.prog_name);
    return program_call(BPF_PROG_LOAD, &attr);
}

bool stub_init(Stub *stub, WalkerHook hook, GError **error)
{
    stub->successor = create_array();
    stub->program = stub->successor < 0 ? -1 : load_instructions(hook, stub->successor);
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
    if (stub->successor >= 0)
        close(stub->successor);
    *stub = STUB_NONE;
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
