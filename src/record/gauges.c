#include "record/gauges.h"

#include "perfdata/tracks.h"
#include "stream/host.h"
#include "stream/usage.h"

#include <math.h>

enum {
    /* The kernel adds to a running thread's time at each of its ticks, of which this is the
     * longest. */
    TICK_NS = 10 * 1000 * 1000,
    /* Over less than this, a rate would be noise. */
    SHORTEST_INTERVAL_NS = 20 * 1000 * 1000,
    /* A time that is older than this does not go with a reading. */
    STALE_NS = 1000 * 1000,
    MOST_ATTEMPTS = 3,
    SIGNIFICANT_BITS = 10,
    /* The files of so many processes stay open. */
    MOST_OPEN = 8,
};

/* What the recording last said of a process or the machine. */
typedef struct {
    int32_t pid;
    uint64_t time; /* Of the last reading; 0 if there is none to go on from. */
    double values[COUNTER_FIRST_FREE];
} Dial;

typedef struct {
    Dial dial;
    uint64_t cpu_ns;   /* As far as it has been shown. */
    UsageFiles *files; /* May be NULL. */
    ProcessUsage usage;
    bool has_reaped; /* In the last interval. */
} Process;

TABLE_DEFINE(Processes, processes, int32_t, Process, hash_u64, TABLE_SAME)

struct Gauges {
    clockid_t clock;
    uint64_t now; /* Readings share it for as long as they can, which compresses well. */
    Processes processes;
    uint32_t open_count;
    bool with_machine;
    Dial machine;
    MachineUsage machine_usage;
    GArray *readings; /* Of StoredReading, yet to be written. */
    bool is_defined[COUNTER_FIRST_FREE];
};

Gauges *gauges_new(clockid_t clock, bool with_machine)
{
    Gauges *gauges = g_new0(Gauges, 1);
    gauges->clock = clock;
    gauges->with_machine = with_machine;
    gauges->readings = g_array_new(FALSE, FALSE, sizeof(StoredReading));
    return gauges;
}

static void close_files(Gauges *gauges, Process *process)
{
    gauges->open_count -= process->files != NULL;
    g_clear_pointer(&process->files, usage_files_close);
}

void gauges_free(Gauges *gauges)
{
    TABLE_FOREACH(slot, &gauges->processes)
        close_files(gauges, &slot->value);
    processes_clear(&gauges->processes);
    g_array_unref(gauges->readings);
    g_free(gauges);
}

void gauges_watch(Gauges *gauges, int32_t pid, uint64_t birth)
{
    bool added;
    Process *process = &processes_insert(&gauges->processes, pid, &added)->value;
    if (added)
        *process = (Process){{pid, birth}, .usage.has_transfers = true};
}

/* To about three digits, so that a steady value is not written again, and the rest compress. */
static double coarsen(double value)
{
    int exponent;
    double fraction = frexp(value, &exponent);
    return round(ldexp(round(ldexp(fraction, SIGNIFICANT_BITS)), exponent - SIGNIFICANT_BITS));
}

static void show(Gauges *gauges, Dial *dial, CounterId counter, uint64_t time, double value)
{
    StoredReading reading = {time, dial->pid, counter, coarsen(value)};
    if (reading.value != dial->values[counter])
        g_array_append_val(gauges->readings, reading);
    dial->values[counter] = reading.value;
}

static uint64_t growth(uint64_t before, uint64_t after)
{
    return after > before ? after - before : 0;
}

static void show_rate(Gauges *gauges, Dial *dial, CounterId counter, uint64_t now, uint64_t before,
                      uint64_t after)
{
    show(gauges, dial, counter, dial->time,
         (double)growth(before, after) * 1e9 / (double)(now - dial->time));
}

/* Nothing is known of the rates since the last reading, so they end there. */
static void end_dial(Gauges *gauges, Dial *dial, uint64_t now)
{
    for (CounterId counter = 0; counter < COUNTER_FIRST_FREE; counter++) {
        bool is_level = tracks_own_counter(counter).unit == COUNTER_BYTES;
        show(gauges, dial, counter, is_level ? now : dial->time, 0);
    }
    dial->time = 0;
}

/* What a late tick puts beyond the possible is kept for the next interval. */
static void show_cpu(Gauges *gauges, Process *process, uint64_t now, uint64_t cpu_ns,
                     uint64_t threads)
{
    uint64_t interval = now - process->dial.time;
    uint64_t used = cpu_ns - process->cpu_ns;
    if (used <= threads * (interval + TICK_NS))
        used = MIN(used, threads * interval);
    process->cpu_ns += used;
    show(gauges, &process->dial, COUNTER_CPU, process->dial.time,
         100 * (double)used / (double)interval);
}

/* A child's transfers become its parent's all at once, when it is waited for. Around that moment,
 * only the main thread's are known to be the parent's own. */
static void show_transfers(Gauges *gauges, Process *process, uint64_t now,
                           const ProcessUsage *usage)
{
    const ProcessUsage *last = &process->usage;
    bool reaps = usage->child_faults != last->child_faults;
    bool is_mixed = reaps || process->has_reaped;
    process->has_reaped = reaps;
    Transfers before = is_mixed ? last->main_thread_transfers : last->transfers;
    Transfers after = is_mixed ? usage->main_thread_transfers : usage->transfers;
    if (!usage->has_transfers || !last->has_transfers)
        after = before;
    show_rate(gauges, &process->dial, COUNTER_READ, now, before.read, after.read);
    show_rate(gauges, &process->dial, COUNTER_WRITTEN, now, before.written, after.written);
}

static bool read_usage(Gauges *gauges, Process *process, ProcessUsage *usage)
{
    if (!process->files) {
        process->files = usage_files_open(process->dial.pid);
        gauges->open_count++;
    }
    bool is_read = usage_of_process(process->files, usage);
    /* What is closed to this user may open up after an exec. */
    if (gauges->open_count > MOST_OPEN || !usage->has_transfers)
        close_files(gauges, process);
    return is_read;
}

/* Makes `now` the time of the reading, however long this thread has been without a CPU. */
static bool read_cpu_time(Gauges *gauges, int32_t pid, uint64_t *cpu_ns)
{
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        if (!usage_cpu_time(pid, cpu_ns))
            return false;
        uint64_t after = host_clock(gauges->clock);
        if (after <= gauges->now + STALE_NS)
            break;
        gauges->now = after;
    }
    return true;
}

/* False if it has gone. One that has not run has nothing new in procfs. */
static bool read_process(Gauges *gauges, Process *process)
{
    Dial *dial = &process->dial;
    if (dial->time && gauges->now < dial->time + SHORTEST_INTERVAL_NS)
        return true;
    uint64_t cpu_ns;
    if (!read_cpu_time(gauges, dial->pid, &cpu_ns) || cpu_ns < process->cpu_ns)
        return false;
    uint64_t now = gauges->now;
    ProcessUsage usage = process->usage;
    if ((cpu_ns != process->cpu_ns || !dial->time) && !read_usage(gauges, process, &usage))
        return false;
    if (dial->time) {
        const ProcessUsage *last = &process->usage;
        show_cpu(gauges, process, now, cpu_ns, MAX(usage.threads, last->threads));
        show_rate(gauges, dial, COUNTER_FAULTS, now, last->faults, usage.faults);
        show_rate(gauges, dial, COUNTER_MAJOR_FAULTS, now, last->major_faults, usage.major_faults);
        show_transfers(gauges, process, now, &usage);
    } else {
        process->cpu_ns = cpu_ns;
    }
    show(gauges, dial, COUNTER_RESIDENT, now, (double)usage.resident);
    process->usage = usage;
    dial->time = now;
    return true;
}

static void read_machine(Gauges *gauges, uint64_t now)
{
    Dial *dial = &gauges->machine;
    if (dial->time && now < dial->time + SHORTEST_INTERVAL_NS)
        return;
    MachineUsage usage = usage_of_machine();
    const MachineUsage *last = &gauges->machine_usage;
    if (dial->time) {
        uint64_t ticks = growth(last->all_ticks, usage.all_ticks);
        uint64_t busy = MIN(growth(last->busy_ticks, usage.busy_ticks), ticks);
        if (ticks)
            show(gauges, dial, COUNTER_MACHINE_CPU, dial->time, 100 * (double)busy / (double)ticks);
        show_rate(gauges, dial, COUNTER_DISK_READ, now, last->disk.read, usage.disk.read);
        show_rate(gauges, dial, COUNTER_DISK_WRITTEN, now, last->disk.written, usage.disk.written);
        show_rate(gauges, dial, COUNTER_NETWORK_RECEIVED, now, last->network.read,
                  usage.network.read);
        show_rate(gauges, dial, COUNTER_NETWORK_SENT, now, last->network.written,
                  usage.network.written);
    }
    show(gauges, dial, COUNTER_MACHINE_MEMORY, now, (double)usage.memory_in_use);
    gauges->machine_usage = usage;
    dial->time = now;
}

static void write_readings(Gauges *gauges, GByteArray *out)
{
    const StoredReading *readings = (const void *)gauges->readings->data;
    for (guint i = 0; i < gauges->readings->len; i++) {
        StoredCounter counter = tracks_own_counter(readings[i].counter);
        if (!gauges->is_defined[counter.id])
            tracks_encode_counter(out, &counter);
        gauges->is_defined[counter.id] = true;
    }
    tracks_encode_readings(out, readings, gauges->readings->len);
    g_array_set_size(gauges->readings, 0);
}

void gauges_read(Gauges *gauges, GByteArray *out)
{
    gauges->now = host_clock(gauges->clock);
    if (gauges->with_machine)
        read_machine(gauges, gauges->now);
    g_autoptr(GArray) gone = g_array_new(FALSE, FALSE, sizeof(int32_t));
    TABLE_FOREACH(slot, &gauges->processes) {
        if (read_process(gauges, &slot->value))
            continue;
        end_dial(gauges, &slot->value.dial, gauges->now);
        close_files(gauges, &slot->value);
        g_array_append_val(gone, slot->key);
    }
    for (guint i = 0; i < gone->len; i++)
        processes_remove(&gauges->processes, g_array_index(gone, int32_t, i));
    write_readings(gauges, out);
}

void gauges_pause(Gauges *gauges, GByteArray *out)
{
    uint64_t now = host_clock(gauges->clock);
    end_dial(gauges, &gauges->machine, now);
    TABLE_FOREACH(slot, &gauges->processes)
        end_dial(gauges, &slot->value.dial, now);
    write_readings(gauges, out);
}
