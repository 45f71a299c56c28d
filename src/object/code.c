#include "object/code.h"

#include "object/demangle.h"
#include "object/relocatable.h"

#include <inttypes.h>

typedef struct {
    Object *object;
    const Symbol *function;
    Arena *arena;
    GArray *instructions;
    GPtrArray *parts; /* Of Symbol: those found so far, the function first. */
    GString *text;
} Reading;

/* The length of NAME in NAME.cold or NAME.cold.N; else 0. */
static size_t owner_name_length(const Symbol *symbol)
{
    const char *mark = g_strrstr(symbol->name, ".cold");
    const char *rest = mark ? mark + strlen(".cold") : NULL;
    return rest && !rest[strspn(rest, ".0123456789")] ? (size_t)(mark - symbol->name) : 0;
}

bool code_is_cold_part(const Symbol *symbol)
{
    return owner_name_length(symbol) > 0;
}

static bool is_named_as_part(const Symbol *part, const Symbol *function)
{
    size_t length = owner_name_length(part);
    return length && strncmp(function->name, part->name, length) == 0 && !function->name[length];
}

static void append_name(GString *text, const char *name, uint64_t distance)
{
    g_autofree char *demangled = demangle(name);
    g_string_append(text, demangled ? demangled : name);
    if (distance)
        g_string_append_printf(text, "+0x%" PRIx64, distance);
}

static const char *keep_text(Reading *reading)
{
    const char *kept = arena_string(reading->arena, reading->text->str);
    g_string_truncate(reading->text, 0);
    return kept;
}

static void name_target(Reading *reading, uint64_t target, Instruction *instruction)
{
    uint64_t distance = target - instruction->address;
    instruction->has_target = true;
    instruction->target_offset = instruction->offset + distance;
    const Symbol *symbol = object_find_symbol(reading->object, instruction->target_offset);
    instruction->target_symbol = symbol;
    bool is_own =
        symbol && (symbol == reading->function || is_named_as_part(symbol, reading->function));
    if (is_own && !g_ptr_array_find(reading->parts, symbol, NULL))
        g_ptr_array_add(reading->parts, (void *)symbol);

    GString *text = g_string_assign(reading->text, instruction->operands);
    bool is_backward = (int64_t)distance < 0;
    bool is_named = symbol && (!is_own || instruction->flow == FLOW_CALL);
    if (is_named)
        append_name(text, symbol->name, instruction->target_offset - symbol->offset);
    else
        g_string_append_printf(text, ".%c0x%" PRIx64, is_backward ? '-' : '+',
                               is_backward ? -distance : distance);
    instruction->operands = keep_text(reading);
    if (!is_named) {
        g_string_printf(text, "%" PRIx64, target);
        instruction->remark = keep_text(reading);
    }
}

static void name_reference(Reading *reading, uint64_t address, Instruction *instruction)
{
    const char *slot = object_slot_name(reading->object, address);
    uint64_t offset = instruction->offset + (address - instruction->address);
    const Symbol *symbol = slot ? NULL : object_find_symbol(reading->object, offset);
    if (slot) {
        append_name(reading->text, slot, 0);
        g_string_append(reading->text, "@got");
    } else if (symbol && symbol->offset == offset) {
        append_name(reading->text, symbol->name, 0);
    } else {
        g_string_printf(reading->text, "%" PRIx64, address);
    }
    instruction->remark = keep_text(reading);
}

/* Until it is linked, the instruction has only zeros for what it refers to. */
static void name_relocated(Reading *reading, const Decoded *decoded, const Relocation *relocation,
                           Instruction *instruction)
{
    uint64_t target;
    if (decoded->has_target &&
        relocation_target(relocation, instruction->address + instruction->size, &target)) {
        name_target(reading, target, instruction);
        return;
    }
    g_string_assign(reading->text, decoded->has_target ? instruction->operands : "");
    append_name(reading->text, relocation->name, 0);
    *(decoded->has_target ? &instruction->operands : &instruction->remark) = keep_text(reading);
}

static bool read_part(Reading *reading, const Symbol *part, Syntax syntax, GError **error)
{
    Code code;
    if (!object_read_code(reading->object, part, reading->arena, &code, error))
        return false;
    g_autoptr(Disassembler) disassembler =
        disassembler_new(code.elf_machine, code.big_endian, syntax, error);
    if (!disassembler)
        return false;
    g_autoptr(GArray) relocations = relocations_within(object_file(reading->object), &code);
    guint next = 0;
    for (size_t at = 0; at < code.size;) {
        Decoded decoded =
            disassembler_decode(disassembler, code.bytes + at, code.size - at, code.address + at);
        Instruction instruction = {
            part->offset + at,
            code.address + at,
            code.bytes + at,
            decoded.size,
            decoded.flow,
            arena_string(reading->arena, decoded.mnemonic),
            arena_string(reading->arena, decoded.operands),
        };
        at += decoded.size;
        const Relocation *relocation = NULL;
        while (next < relocations->len &&
               g_array_index(relocations, Relocation, next).place < code.address + at)
            relocation = &g_array_index(relocations, Relocation, next++);
        if (relocation)
            name_relocated(reading, &decoded, relocation, &instruction);
        else if (decoded.has_target)
            name_target(reading, decoded.address, &instruction);
        else if (decoded.has_reference)
            name_reference(reading, decoded.address, &instruction);
        g_array_append_val(reading->instructions, instruction);
    }
    return true;
}

GArray *code_disassemble(Object *object, const Symbol *function, Syntax syntax, Arena *arena,
                         GError **error)
{
    g_autoptr(GArray) instructions = g_array_new(FALSE, FALSE, sizeof(Instruction));
    g_autoptr(GPtrArray) parts = g_ptr_array_new();
    g_autoptr(GString) text = g_string_new(NULL);
    Reading reading = {object, function, arena, instructions, parts, text};
    g_ptr_array_add(parts, (void *)function);
    for (guint i = 0; i < parts->len; i++) {
        if (!read_part(&reading, parts->pdata[i], syntax, error))
            return NULL;
    }
    return g_steal_pointer(&instructions);
}

static bool jumps_to(Object *object, const Symbol *function, const Symbol *part)
{
    g_auto(Arena) arena = {0};
    g_autoptr(GArray) instructions = code_disassemble(object, function, SYNTAX_ATT, &arena, NULL);
    for (guint i = 0; instructions && i < instructions->len; i++) {
        if (g_array_index(instructions, Instruction, i).target_symbol == part)
            return true;
    }
    return false;
}

/* The name is not enough, since static functions may share one. */
const Symbol *code_owner_of_part(Object *object, const GPtrArray *functions, const Symbol *part)
{
    for (guint i = 0; i < functions->len; i++) {
        const Symbol *function = functions->pdata[i];
        if (is_named_as_part(part, function) && jumps_to(object, function, part))
            return function;
    }
    return NULL;
}
