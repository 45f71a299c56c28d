#include "views/text/attr.h"

#include <inttypes.h>

/* Names of bits from the lowest, with "|" between. */
static const char sample_bits[] =
    "IP|TID|TIME|ADDR|READ|CALLCHAIN|ID|CPU|PERIOD|STREAM_ID|RAW|BRANCH_STACK|REGS_USER|STACK_USER|"
    "WEIGHT|DATA_SRC|IDENTIFIER|TRANSACTION|REGS_INTR|PHYS_ADDR|AUX|CGROUP|DATA_PAGE_SIZE|"
    "CODE_PAGE_SIZE|WEIGHT_STRUCT";
static const char read_bits[] = "TOTAL_TIME_ENABLED|TOTAL_TIME_RUNNING|ID|GROUP|LOST";
static const char branch_bits[] =
    "USER|KERNEL|HV|ANY|ANY_CALL|ANY_RETURN|IND_CALL|ABORT_TX|IN_TX|NO_TX|COND|CALL_STACK|IND_JUMP|"
    "CALL|NO_FLAGS|NO_CYCLES|TYPE_SAVE|HW_INDEX|PRIV_SAVE|COUNTERS";

typedef struct {
    const char *name;
    uint64_t value;
    bool hex;
    const char *bit_names;
} Field;

static void print_bits(Output *output, uint64_t value, const char *bit_names)
{
    g_auto(GStrv) names = g_strsplit(bit_names, "|", 0);
    const char *separator = "";
    for (unsigned bit = 0; names[bit]; bit++) {
        if (value >> bit & 1) {
            output_format(output, "%s%s", separator, names[bit]);
            separator = "|";
        }
    }
}

#define FIELD(member, ...)                                                                         \
    {                                                                                              \
        .name = #member, (uint64_t)attr->member, __VA_ARGS__                                       \
    }

void attr_print(Output *output, const struct perf_event_attr *attr, const char *assign)
{
    /* clang-format off */
    const Field fields[] = {
        FIELD(type), FIELD(size), FIELD(config, .hex = true),
        {"{ sample_period, sample_freq }", attr->sample_period},
        FIELD(sample_type, .bit_names = sample_bits), FIELD(read_format, .bit_names = read_bits),
        FIELD(disabled), FIELD(inherit), FIELD(pinned), FIELD(exclusive), FIELD(exclude_user),
        FIELD(exclude_kernel), FIELD(exclude_hv), FIELD(exclude_idle), FIELD(mmap), FIELD(comm),
        FIELD(freq), FIELD(inherit_stat), FIELD(enable_on_exec), FIELD(task), FIELD(watermark),
        FIELD(precise_ip), FIELD(mmap_data), FIELD(sample_id_all), FIELD(exclude_host),
        FIELD(exclude_guest), FIELD(exclude_callchain_kernel), FIELD(exclude_callchain_user),
        FIELD(mmap2), FIELD(comm_exec), FIELD(use_clockid), FIELD(context_switch),
        FIELD(write_backward), FIELD(namespaces), FIELD(ksymbol), FIELD(bpf_event),
        FIELD(aux_output), FIELD(cgroup), FIELD(text_poke), FIELD(build_id),
        {"{ wakeup_events, wakeup_watermark }", attr->wakeup_events},
        FIELD(bp_type), {"{ bp_addr, config1 }", attr->config1, .hex = true},
        {"{ bp_len, config2 }", attr->config2, .hex = true},
        FIELD(branch_sample_type, .bit_names = branch_bits), FIELD(sample_regs_user, .hex = true),
        FIELD(sample_stack_user), FIELD(clockid), FIELD(sample_regs_intr, .hex = true),
        FIELD(aux_watermark), FIELD(sample_max_stack), FIELD(aux_sample_size),
    };
    /* clang-format on */
    const char *separator = "";
    for (const Field *field = fields; field < fields + G_N_ELEMENTS(fields); field++) {
        if (!field->value)
            continue;
        output_format(output, "%s%s%s", separator, field->name, assign);
        if (field->bit_names)
            print_bits(output, field->value, field->bit_names);
        else
            output_format(output, field->hex ? "0x%" PRIx64 : "%" PRIu64, field->value);
        separator = ", ";
    }
}
