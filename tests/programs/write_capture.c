/* usage: write_capture OUTPUT <ORDERS
 * Writes a capture with Sysprof's own library. An order is a line of fields, separated by tabs:
 * its name, a time, a CPU, a process, and then what its function below takes. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sysprof-capture.h>
#include <unistd.h>

enum {
    MOST_FIELDS = 1024
};

typedef struct {
    SysprofCaptureWriter *writer;
    int64_t time;
    int cpu;
    int32_t pid;
    char **fields;
    unsigned count;
} Order;

#define FRAME(order) (order)->writer, (order)->time, (order)->cpu, (order)->pid

static uint64_t number(const Order *order, unsigned field)
{
    return strtoull(order->fields[field], NULL, 0);
}

/* The fields from `first` on are addresses, or else the names of generated functions. */
static unsigned read_stack(const Order *order, unsigned first, uint64_t *stack)
{
    for (unsigned i = first; i < order->count; i++) {
        const char *field = order->fields[i];
        stack[i - first] = *field >= '0' && *field <= '9'
                               ? number(order, i)
                               : sysprof_capture_writer_add_jitmap(order->writer, field);
    }
    return order->count - first;
}

static bool add_sample(const Order *order)
{
    uint64_t stack[MOST_FIELDS];
    unsigned depth = read_stack(order, 1, stack);
    return sysprof_capture_writer_add_sample(FRAME(order), (int32_t)number(order, 0), stack, depth);
}

static bool add_allocation(const Order *order)
{
    uint64_t stack[MOST_FIELDS];
    unsigned depth = read_stack(order, 3, stack);
    return sysprof_capture_writer_add_allocation_copy(FRAME(order), (int32_t)number(order, 0),
                                                      number(order, 1), (int64_t)number(order, 2),
                                                      stack, depth);
}

static bool add_map(const Order *order)
{
    return sysprof_capture_writer_add_map(FRAME(order), number(order, 0), number(order, 1),
                                          number(order, 2), number(order, 3), order->fields[4]);
}

static bool add_process(const Order *order)
{
    return sysprof_capture_writer_add_process(FRAME(order), order->fields[0]);
}

static bool add_fork(const Order *order)
{
    return sysprof_capture_writer_add_fork(FRAME(order), (int32_t)number(order, 0));
}

static bool add_exit(const Order *order)
{
    return sysprof_capture_writer_add_exit(FRAME(order));
}

static bool add_mark(const Order *order)
{
    return sysprof_capture_writer_add_mark(FRAME(order), number(order, 0), order->fields[1],
                                           order->fields[2], order->fields[3]);
}

static bool add_metadata(const Order *order)
{
    return sysprof_capture_writer_add_metadata(FRAME(order), order->fields[0], order->fields[1],
                                               -1);
}

static bool add_overlay(const Order *order)
{
    return sysprof_capture_writer_add_overlay(FRAME(order), 0, order->fields[0], "/");
}

static bool add_file(const Order *order)
{
    int fd = open(order->fields[1], O_RDONLY);
    return fd >= 0 && sysprof_capture_writer_add_file_fd(FRAME(order), order->fields[0], fd) &&
           close(fd) == 0;
}

static bool add_counter(const Order *order)
{
    SysprofCaptureCounter counter = {.id = number(order, 0), .type = number(order, 1)};
    sysprof_capture_writer_request_counter(order->writer, counter.id);
    snprintf(counter.category, sizeof counter.category, "%s", order->fields[2]);
    snprintf(counter.name, sizeof counter.name, "%s", order->fields[3]);
    return sysprof_capture_writer_define_counters(FRAME(order), &counter, 1);
}

/* Pairs of an id and a value, which is real if it has a point. */
static bool add_readings(const Order *order)
{
    unsigned ids[MOST_FIELDS];
    SysprofCaptureCounterValue values[MOST_FIELDS];
    for (unsigned i = 0; i < order->count / 2; i++) {
        const char *value = order->fields[2 * i + 1];
        ids[i] = number(order, 2 * i);
        if (strchr(value, '.'))
            values[i].vdbl = strtod(value, NULL);
        else
            values[i].v64 = strtoll(value, NULL, 10);
    }
    return sysprof_capture_writer_set_counters(FRAME(order), ids, values, order->count / 2);
}

static bool carry_out(SysprofCaptureWriter *writer, char *line)
{
    static const struct {
        const char *name;
        bool (*add)(const Order *order);
    } orders[] = {
        {"sample", add_sample},   {"allocation", add_allocation},
        {"map", add_map},         {"process", add_process},
        {"fork", add_fork},       {"exit", add_exit},
        {"mark", add_mark},       {"metadata", add_metadata},
        {"overlay", add_overlay}, {"file", add_file},
        {"counter", add_counter}, {"readings", add_readings},
    };
    char *fields[MOST_FIELDS];
    unsigned count = 0;
    line[strcspn(line, "\n")] = '\0';
    while (line && count < MOST_FIELDS)
        fields[count++] = strsep(&line, "\t");
    for (size_t i = 0; count >= 4 && i < sizeof orders / sizeof *orders; i++) {
        if (strcmp(fields[0], orders[i].name) == 0)
            return orders[i].add(
                &(Order){writer, strtoll(fields[1], NULL, 10), (int)strtol(fields[2], NULL, 10),
                         (int32_t)strtol(fields[3], NULL, 10), fields + 4, count - 4});
    }
    return false;
}

int main(int argc, char **argv)
{
    SysprofCaptureWriter *writer = argc == 2 ? sysprof_capture_writer_new(argv[1], 0) : NULL;
    static char line[1 << 16];
    while (writer && fgets(line, sizeof line, stdin)) {
        if (!carry_out(writer, line))
            return EXIT_FAILURE;
    }
    return writer && sysprof_capture_writer_flush(writer) ? EXIT_SUCCESS : EXIT_FAILURE;
}
