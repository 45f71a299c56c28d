#include "events/generic.h"

#include "perfdata/attr.h"

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const GenericEvent simple_events[] = {
    {HARDWARE(CPU_CYCLES), "cycles", "cpu-cycles", "CPU cycles, at the speed of the moment"},
    {HARDWARE(INSTRUCTIONS), "instructions", NULL, "Instructions completed"},
    {HARDWARE(CACHE_REFERENCES), "cache-references", NULL,
     "Accesses to a cache, usually the last level"},
    {HARDWARE(CACHE_MISSES), "cache-misses", NULL, "Misses in that cache"},
    {HARDWARE(BRANCH_INSTRUCTIONS), "branches", "branch-instructions", "Branches completed"},
    {HARDWARE(BRANCH_MISSES), "branch-misses", NULL, "Branches that were mispredicted"},
    {HARDWARE(BUS_CYCLES), "bus-cycles", NULL, "Cycles of the bus clock"},
    {HARDWARE(STALLED_CYCLES_FRONTEND), "stalled-cycles-frontend", "idle-cycles-frontend",
     "Cycles spent waiting for instructions"},
    {HARDWARE(STALLED_CYCLES_BACKEND), "stalled-cycles-backend", "idle-cycles-backend",
     "Cycles spent waiting for data or an execution unit"},
    {HARDWARE(REF_CPU_CYCLES), "ref-cycles", NULL, "Cycles at a fixed speed"},
    {SOFTWARE(CPU_CLOCK), "cpu-clock", NULL, "CPU time, by each CPU's timer"},
    {SOFTWARE(TASK_CLOCK), "task-clock", NULL, "CPU time, by each thread's clock"},
    {SOFTWARE(PAGE_FAULTS), "page-faults", "faults", "Page faults of every kind"},
    {SOFTWARE(CONTEXT_SWITCHES), "context-switches", "cs", "Times that a thread left its CPU"},
    {SOFTWARE(CPU_MIGRATIONS), "cpu-migrations", "migrations",
     "Times that a thread moved to another CPU"},
    {SOFTWARE(PAGE_FAULTS_MIN), "minor-faults", NULL, "Page faults served from memory"},
    {SOFTWARE(PAGE_FAULTS_MAJ), "major-faults", NULL, "Page faults that waited for I/O"},
    {SOFTWARE(ALIGNMENT_FAULTS), "alignment-faults", NULL,
     "Unaligned accesses that the kernel mended"},
    {SOFTWARE(EMULATION_FAULTS), "emulation-faults", NULL, "Instructions that the kernel emulated"},
    {SOFTWARE(DUMMY), "dummy", NULL, "Nothing; records only maps and tasks"},
    {SOFTWARE(BPF_OUTPUT), "bpf-output", NULL, "Records that a BPF program writes"},
    {SOFTWARE(CGROUP_SWITCHES), "cgroup-switches", NULL, "Switches to a thread of another cgroup"},
    {GENERIC_TYPE_TIME, GENERIC_TIME_ELAPSED, "duration_time", NULL, "Time elapsed; only in stat"},
    {GENERIC_TYPE_TIME, GENERIC_TIME_USER, "user_time", NULL,
     "A command's CPU time in user mode; only in stat"},
    {GENERIC_TYPE_TIME, GENERIC_TIME_SYSTEM, "system_time", NULL,
     "A command's CPU time in the kernel; only in stat"},
    {GENERIC_TYPE_TIME, GENERIC_TIME_TIMER, "timer", NULL,
     "A command's CPU time, without perf events; only in record"},
};

enum {
    READS = 1 << PERF_COUNT_HW_CACHE_OP_READ,
    WRITES = 1 << PERF_COUNT_HW_CACHE_OP_WRITE,
    PREFETCHES = 1 << PERF_COUNT_HW_CACHE_OP_PREFETCH,
};

typedef struct {
    const char *spellings[5];
    const char *description;
    unsigned operations; /* Those that a cache has. */
} Word;

/* Each table is in the order of the kernel's numbers. */
static const Word caches[] = {
    {{"L1-dcache", "l1-d", "l1d", "L1-data"},
     "the level 1 data cache",
     READS | WRITES | PREFETCHES},
    {{"L1-icache", "l1-i", "l1i", "L1-instruction"},
     "the level 1 instruction cache",
     READS | PREFETCHES},
    {{"LLC", "L2"}, "the last level of cache", READS | WRITES | PREFETCHES},
    {{"dTLB", "d-tlb", "Data-TLB"}, "the data TLB", READS | WRITES | PREFETCHES},
    {{"iTLB", "i-tlb", "Instruction-TLB"}, "the instruction TLB", READS},
    {{"branch", "bpu", "btb", "bpc"}, "the branch predictor", READS},
    {{"node"}, "this NUMA node's memory", READS | WRITES | PREFETCHES},
    {{0}},
};
static const Word operations[] = {
    {{"load", "loads", "read"}, "Reads"},
    {{"store", "stores", "write"}, "Writes"},
    {{"prefetch", "prefetches", "speculative-read", "speculative-load"}, "Prefetches"},
    {{0}},
};
static const Word results[] = {
    {{"refs", "Reference", "ops", "access"}, "looked in"},
    {{"misses", "miss"}, "missed"},
    {{0}},
};

/* The number of the word that comes next, which is passed along with its dash; or -1. */
static int take_word(const char **at, const Word *words)
{
    for (int number = 0; words[number].description; number++) {
        for (const char *const *spelling = words[number].spellings; *spelling; spelling++) {
            size_t length = strlen(*spelling);
            if (g_ascii_strncasecmp(*at, *spelling, length) != 0)
                continue;
            const char *rest = *at + length;
            if (!rest[0] || (rest[0] == '-' && rest[1])) {
                *at = rest + (rest[0] == '-');
                return number;
            }
        }
    }
    return -1;
}

static uint64_t cache_config(int cache, int operation, int result)
{
    return (uint64_t)(cache | operation << 8 | result << 16);
}

/* The operation and the result come in either order, and are reads and accesses if left out. */
static bool find_cache_event(const char *name, uint64_t *config)
{
    int cache = take_word(&name, caches);
    if (cache < 0)
        return false;
    int result = take_word(&name, results);
    int operation = take_word(&name, operations);
    if (result < 0)
        result = take_word(&name, results);
    operation = MAX(operation, 0);
    *config = cache_config(cache, operation, MAX(result, 0));
    return !*name && (caches[cache].operations & (1u << operation));
}

bool generic_find(const char *name, uint32_t *type, uint64_t *config)
{
    for (size_t i = 0; i < G_N_ELEMENTS(simple_events); i++) {
        const GenericEvent *event = &simple_events[i];
        if (g_ascii_strcasecmp(name, event->name) == 0 ||
            (event->alias && g_ascii_strcasecmp(name, event->alias) == 0)) {
            *type = event->type;
            *config = event->config;
            return true;
        }
    }
    *type = PERF_TYPE_HW_CACHE;
    return find_cache_event(name, config);
}

static void visit_operation(int cache, int operation, GenericVisitor *visit, void *data)
{
    for (int result = 0; results[result].description; result++) {
        struct perf_event_attr attr = {.type = PERF_TYPE_HW_CACHE,
                                       .config = cache_config(cache, operation, result)};
        g_autofree char *name = attr_name(&attr);
        g_autofree char *description =
            g_strdup_printf("%s that %s %s", operations[operation].description,
                            results[result].description, caches[cache].description);
        visit(&(GenericEvent){attr.type, attr.config, name, NULL, description}, data);
    }
}

void generic_each(GenericVisitor *visit, void *data)
{
    for (size_t i = 0; i < G_N_ELEMENTS(simple_events); i++)
        visit(&simple_events[i], data);
    for (int cache = 0; caches[cache].description; cache++) {
        for (int operation = 0; operations[operation].description; operation++) {
            if (caches[cache].operations & (1u << operation))
                visit_operation(cache, operation, visit, data);
        }
    }
}
