#include "query/dimension.h"

#include "base/error.h"

#include <inttypes.h>

static const char *const kind_marks[] = {
    [FRAME_USER] = "[.] ",         [FRAME_KERNEL] = "[k] ",     [FRAME_HYPERVISOR] = "[H] ",
    [FRAME_GUEST_KERNEL] = "[g] ", [FRAME_GUEST_USER] = "[u] ", [FRAME_TRUNCATED] = "[.] ",
};

static const Task *task_of(const Subject *subject)
{
    return profile_task(subject->catalog->profile, subject->context.task);
}

static Frame frame_of(const Subject *subject)
{
    return frame_table_frame(subject->catalog->profile->frames, subject->place->frame);
}

static Value describe_command(const Subject *subject, GString *scratch)
{
    return (Value){.text = task_of(subject)->comm};
}

static Value numbered_name(int32_t number, const char *name, GString *scratch)
{
    g_string_printf(scratch, "%7d:%s", number, name);
    return (Value){.rank = number, .text = scratch->str};
}

static Value describe_thread(const Subject *subject, GString *scratch)
{
    const TaskNames *names = &subject->catalog->tasks[subject->context.task];
    return numbered_name(task_of(subject)->tid, names->thread, scratch);
}

static Value describe_process(const Subject *subject, GString *scratch)
{
    const TaskNames *names = &subject->catalog->tasks[subject->context.task];
    return numbered_name(task_of(subject)->pid, names->process, scratch);
}

static Value describe_cpu(const Subject *subject, GString *scratch)
{
    g_string_printf(scratch, "%.3d", subject->context.cpu);
    return (Value){.rank = subject->context.cpu, .text = scratch->str};
}

static Value describe_object(const Subject *subject, GString *scratch)
{
    const Object *object = subject->place->function->object;
    return (Value){.text = object ? object_short_name(object) : "[unknown]"};
}

static Value describe_function(const Subject *subject, GString *scratch)
{
    const Function *function = subject->place->function;
    bool add_object = subject->without_object && function->symbol && function->symbol->unnamed;
    if (add_object)
        g_string_printf(scratch, "%s (%s)", function->name, object_short_name(function->object));
    return (Value){
        .prefix = kind_marks[function->kind],
        .text = add_object ? scratch->str : function->name,
        .suffix = function->inlined ? " (inlined)" : NULL,
        .identity = function,
    };
}

static Value describe_address(const Subject *subject, GString *scratch)
{
    const Function *function = subject->place->function;
    uint64_t offset = frame_of(subject).offset;
    if (function->symbol)
        g_string_printf(scratch, "%s+0x%" PRIx64, function->name,
                        offset - function->symbol->offset);
    else
        g_string_printf(scratch, "%s@0x%" PRIx64, function->name, offset);
    Value value = describe_function(subject, NULL);
    value.text = scratch->str;
    return value;
}

static Value describe_file(const Subject *subject, GString *scratch)
{
    const char *path = subject->place->file ? subject->place->file : "";
    const char *slash = strrchr(path, '/');
    return (Value){.text = slash ? slash + 1 : path};
}

static Value describe_line(const Subject *subject, GString *scratch)
{
    const Place *place = subject->place;
    const Symbol *symbol = place->function->symbol;
    if (place->file)
        g_string_printf(scratch, "%s:%u", describe_file(subject, NULL).text, place->line);
    else if (symbol)
        g_string_printf(scratch, "%s+%" PRIu64, place->function->name,
                        frame_of(subject).offset - symbol->offset);
    else
        g_string_assign(scratch, "??:0");
    return (Value){.text = scratch->str};
}

/* perf's "pid" is a thread, and its "tgid" a process. */
const Dimension dimensions[DIMENSION_COUNT] = {
    [DIMENSION_COMMAND] = {"comm", NULL, "Command", SCOPE_CONTEXT, .describe = describe_command},
    [DIMENSION_PID] = {"pid", NULL, "    Pid:Command", SCOPE_CONTEXT, .describe = describe_thread},
    [DIMENSION_THREAD] = {"tid", "thread", "    Tid:Command", SCOPE_CONTEXT,
                          .describe = describe_thread},
    [DIMENSION_PROCESS] = {"tgid", "process", "   Tgid:Command", SCOPE_CONTEXT,
                           .describe = describe_process},
    [DIMENSION_CPU] = {"cpu", NULL, "CPU", SCOPE_CONTEXT, .describe = describe_cpu},
    [DIMENSION_OBJECT] = {"dso", "object", "Shared Object", SCOPE_PLACE,
                          .describe = describe_object},
    [DIMENSION_FUNCTION] = {"symbol", "function", "Symbol", SCOPE_PLACE, .ragged = true,
                            .describe = describe_function},
    [DIMENSION_ADDRESS] = {"symoff", NULL, "Symbol Offset", SCOPE_PLACE, .ragged = true,
                           .describe = describe_address},
    [DIMENSION_LINE] = {"srcline", "line", "Source:Line", SCOPE_PLACE, .needs_lines = true,
                        .ragged = true, .describe = describe_line},
    [DIMENSION_FILE] = {"srcfile", "file", "Source File", SCOPE_PLACE, .needs_lines = true,
                        .ragged = true, .describe = describe_file},
};

static bool is_named(const Dimension *dimension, const char *word)
{
    return g_ascii_strncasecmp(word, dimension->name, strlen(word)) == 0 ||
           (dimension->alias && g_ascii_strcasecmp(word, dimension->alias) == 0);
}

static bool refuse_key(const char *word, GError **error)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (DimensionId id = 0; id < DIMENSION_COUNT; id++)
        g_string_append_printf(names, "%s%s", id ? ", " : "", dimensions[id].name);
    return error_set(error, "unknown sort key '%s': the keys are %s", word, names->str);
}

void keys_add(Keys *keys, DimensionId id)
{
    for (uint32_t i = 0; i < keys->count; i++) {
        if (keys->ids[i] == id)
            return;
    }
    keys->ids[keys->count++] = id;
}

bool keys_parse(Keys *keys, const char *list, GError **error)
{
    g_auto(GStrv) words = g_strsplit_set(list, ", ", -1);
    for (char **word = words; *word; word++) {
        if (!**word)
            continue;
        DimensionId id = 0;
        while (id < DIMENSION_COUNT && !is_named(&dimensions[id], *word))
            id++;
        if (id == DIMENSION_COUNT)
            return refuse_key(*word, error);
        keys_add(keys, id);
    }
    return keys->count > 0 || refuse_key(list, error);
}

bool keys_need_lines(const Keys *keys)
{
    for (uint32_t i = 0; i < keys->count; i++) {
        if (dimensions[keys->ids[i]].needs_lines)
            return true;
    }
    return false;
}

int value_compare(const Value *first, const Value *second)
{
    if (first->rank != second->rank)
        return first->rank < second->rank ? -1 : 1;
    return strcmp(first->text, second->text);
}
