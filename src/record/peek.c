#include "record/peek.h"

#include "core/cpu.h"
#include "perfdata/encode.h"
#include "perfdata/extension.h"
#include "stream/procfs.h"

#include <errno.h>
#include <sys/uio.h>

/* The kernel counts its ids from 1. */
#define PEEK_ID UINT64_MAX

enum {
    SMALLEST_PAGE = 4096,
    PAGES_COPIED = 15,
};

struct Peeker {
    const Cpu *cpu; /* NULL if sonde cannot unwind it. */
    const Event *event;
    bool has_procfs;
    bool was_refused;
    bool has_said_so;

    int32_t pid;
    int32_t tid;
    char state;
    SleepingPlace place; /* Zeroed if unknown. */
    size_t size;
    uint8_t stack[PAGES_COPIED * SMALLEST_PAGE];
};

static uint64_t sample_bit(const Cpu *cpu, uint8_t number)
{
    return cpu ? UINT64_C(1) << cpu->sample_bits[number] : 0;
}

Peeker *peeker_new(Header *live)
{
    Peeker *peeker = g_new0(Peeker, 1);
    const Cpu *cpu = peeker->cpu = cpu_find(live->arch);
    peeker->has_procfs = procfs_shares_our_ids();
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                       PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD | PERF_SAMPLE_REGS_USER |
                       PERF_SAMPLE_STACK_USER,
        .sample_regs_user =
            cpu ? sample_bit(cpu, cpu->stack_register) | sample_bit(cpu, cpu->pc_register) : 0,
        .exclude_kernel = true,
        .sample_id_all = true,
        .use_clockid = true,
        .clockid = header_event(live, 0)->attr.clockid,
    };
    Event *event = header_add_event(live, &attr);
    event->is_helper = true;
    header_add_event_id(live, event, PEEK_ID);
    peeker->event = event;
    return peeker;
}

void peeker_free(Peeker *peeker)
{
    g_free(peeker);
}

const Event *peeker_event(const Peeker *peeker)
{
    return peeker->event;
}

/* A read is promised to stop short only between its pieces, so each page is one. */
static bool copy_stack(Peeker *peeker)
{
    struct iovec pages[PAGES_COPIED];
    uintptr_t address = (uintptr_t)peeker->place.stack_pointer;
    if (address != peeker->place.stack_pointer)
        return true;
    for (size_t i = 0; i < PAGES_COPIED; i++) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's address. */
        pages[i] = (struct iovec){(void *)address, SMALLEST_PAGE - address % SMALLEST_PAGE};
        address += pages[i].iov_len;
    }
    struct iovec copy = {peeker->stack, sizeof peeker->stack};
    ssize_t size = process_vm_readv(peeker->tid, &copy, 1, pages, PAGES_COPIED, 0);
    peeker->size = size > 0 ? (size_t)size / sizeof(uint64_t) * sizeof(uint64_t) : 0;
    return size >= 0;
}

bool peeker_look(Peeker *peeker, int32_t pid, int32_t tid, bool with_stack)
{
    TaskStatus status;
    if (!peeker->has_procfs || !procfs_status(pid, tid, &status) || !status.alive ||
        status.state == 'R')
        return false;
    peeker->pid = pid;
    peeker->tid = tid;
    peeker->state = status.state;
    peeker->place = (SleepingPlace){0};
    peeker->size = 0;
    if (!with_stack || !peeker->cpu)
        return true;
    bool was_read = procfs_sleeping_place(pid, tid, &peeker->place) &&
                    (!peeker->place.stack_pointer || copy_stack(peeker));
    peeker->was_refused |= !was_read && (errno == EPERM || errno == EACCES);
    return true;
}

static void encode_user_state(const Peeker *peeker, GByteArray *out)
{
    const Cpu *cpu = peeker->cpu;
    SleepingPlace place = peeker->place;
    if (place.program_counter) {
        bool is_narrow = (place.stack_pointer | place.program_counter) <= UINT32_MAX;
        bool stack_is_first =
            sample_bit(cpu, cpu->stack_register) < sample_bit(cpu, cpu->pc_register);
        encode_u64(out, is_narrow ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64);
        encode_u64(out, stack_is_first ? place.stack_pointer : place.program_counter);
        encode_u64(out, stack_is_first ? place.program_counter : place.stack_pointer);
    } else {
        encode_u64(out, PERF_SAMPLE_REGS_ABI_NONE);
    }
    encode_u64(out, peeker->size);
    if (peeker->size) {
        encode_bytes(out, peeker->stack, peeker->size);
        encode_u64(out, peeker->size);
    }
}

void peeker_encode(Peeker *peeker, uint64_t began, uint64_t time, GByteArray *out)
{
    size_t start = encode_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
    encode_u64(out, PEEK_ID);
    encode_u32(out, (uint32_t)peeker->pid);
    encode_u32(out, (uint32_t)peeker->tid);
    encode_u64(out, time);
    encode_u64(out, began);
    encode_u64(out, (uint64_t)peeker->state);
    encode_user_state(peeker, out);
    encode_end(out, start);
    if (peeker->was_refused && !peeker->has_said_so)
        extension_encode_notice(out, "some waits have no stacks, since this user may not look "
                                     "inside their process; record as root, or after: sudo sysctl "
                                     "kernel.yama.ptrace_scope=0");
    peeker->has_said_so = peeker->was_refused;
}
