#include "probe/exits.h"

#include "base/error.h"

#include <inttypes.h>

#define INDEXED_LOAD "^(jmp|mov).*, ?[48]\\)(, %\\w+)?$|^ldr x.*, (lsl|[su]xtw) #3\\]"

enum {
    CHAIN_LIMIT = 16, /* Functions that one tail call may lead to. */
    LOOK_BACK = 8,    /* Instructions that may lie between loading a target and jumping to it. */
    PART_LIMIT = 256, /* Of one function. */
    STACK_CHECK_LIMIT = 12, /* Instructions in Go's longest. */
    SPILL_LIMIT = 64,       /* Instructions that save Go's arguments before the stack grows. */
};

typedef struct {
    Extent extent;
    uint64_t owner;
} Part;

/* The search reads every instruction of every part, and adds a part when a jump leads to it. */
typedef struct {
    Instructions *code;
    bool is_arm64;
    GArray *parts; /* Of Part. */
    GArray *exits;
    GHashTable *targets; /* Of the direct jumps. */
    GArray
        *orphans; /* Starts of code, with any padding, that has no frame and is not fallen into. */
    bool has_table;          /* Some jump is a switch's, which explains orphans. */
    uint64_t pointer_jump;   /* One that was taken for a tail call, or 0. */
    uint64_t indexed_jump;   /* The same, where an array gave the target. */
    char *recent[LOOK_BACK]; /* "MNEMONIC OPERANDS", the current instruction first. */
    uint64_t array;          /* The last address that was taken since the flow was broken, or 0. */
    GError **error;
} Walk;

static void walk_clear(Walk *walk)
{
    g_array_unref(walk->parts);
    g_array_unref(walk->exits);
    g_array_unref(walk->orphans);
    g_hash_table_unref(walk->targets);
    for (size_t i = 0; i < LOOK_BACK; i++)
        g_free(walk->recent[i]);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Walk, walk_clear)

static bool covers(const Extent *extent, uint64_t address)
{
    return address >= extent->start && address < extent->end;
}

static bool is_inside(const Walk *walk, uint64_t address)
{
    for (guint i = 0; i < walk->parts->len; i++) {
        if (covers(&g_array_index(walk->parts, Part, i).extent, address))
            return true;
    }
    return false;
}

static bool add_part(Walk *walk, const Extent *extent, uint64_t owner)
{
    if (walk->parts->len == PART_LIMIT)
        return error_set(walk->error, "it has more than %d parts", PART_LIMIT);
    if (!is_inside(walk, extent->start))
        g_array_append_val(walk->parts, ((Part){*extent, owner}));
    return true;
}

static bool add_exit(Walk *walk, FunctionExit exit)
{
    g_array_append_val(walk->exits, exit);
    return instructions_check(walk->code, exit.address, walk->error);
}

/* Whether gcc made `name` of the costly part of `function`, so as to inline the rest. */
static bool is_split_from(const char *name, const char *function)
{
    size_t length = function ? strcspn(function, ".") : 0;
    return length && strncmp(name, function, length) == 0 && name[length] == '.' &&
           strstr(name + length, ".part.");
}

static bool add_parts_named_after(Walk *walk, const Part *part, const char *function)
{
    const GArray *functions = binary_functions(instructions_binary(walk->code));
    g_autofree char *name = g_strconcat(function, ".cold", NULL);
    if (symbols_count_named(functions, function) != 1)
        return true;
    for (guint i = 0; i < functions->len; i++) {
        const BinarySymbol *symbol = &g_array_index(functions, BinarySymbol, i);
        Extent cold;
        if (g_str_has_prefix(symbol->name, name) &&
            instructions_extent(walk->code, symbol->address, &cold) &&
            !add_part(walk, &cold, part->owner))
            return false;
    }
    return true;
}

/* A switch's table may be all that leads to a cold part, so that is sought by each alias. */
static bool add_cold_parts(Walk *walk, const Part *part)
{
    const GArray *functions = binary_functions(instructions_binary(walk->code));
    for (guint i = 0; i < functions->len; i++) {
        const BinarySymbol *alias = &g_array_index(functions, BinarySymbol, i);
        if (alias->address == part->owner && !add_parts_named_after(walk, part, alias->name))
            return false;
    }
    return true;
}

/* Whether code without a name jumps back into the middle of the function. */
static bool rejoins(Walk *walk, const Extent *other, uint64_t owner)
{
    for (uint64_t at = other->start; at < other->end;) {
        Decoded decoded = instructions_decode(walk->code, at);
        if (decoded.flow == FLOW_JUMP && decoded.has_target && decoded.address != owner &&
            is_inside(walk, decoded.address))
            return true;
        at += decoded.size;
    }
    return false;
}

static bool is_cold_part(Walk *walk, const Part *from, const Extent *other, uint64_t target)
{
    if (other->name)
        return strstr(other->name, ".cold") || strstr(other->name, ".__part.");
    return instructions_frame(walk->code, target) == FRAME_PRESENT ||
           rejoins(walk, other, from->owner);
}

static bool matches(const char *pattern, const char *text)
{
    return text && g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static bool is_recent(const Walk *walk, const char *pattern)
{
    for (size_t i = 0; i < LOOK_BACK; i++) {
        if (matches(pattern, walk->recent[i]))
            return true;
    }
    return false;
}

/* A function's own start may be in a table of functions. */
static bool points_inside(const Walk *walk, uint64_t slot)
{
    uint64_t target = elf_file_word(instructions_binary(walk->code)->file, slot);
    return is_inside(walk, target) && target != g_array_index(walk->parts, Part, 0).owner;
}

/* Compilers fill a switch's table with distances, which are added to a base just before the jump,
 * or else with addresses in the function. */
static bool is_switch(const Walk *walk)
{
    if (walk->is_arm64)
        return is_recent(walk, "^ldr(s?[bh]|sw)? \\w+, \\[\\w+, [wx]") &&
               is_recent(walk, "^add x\\d+, x\\d+, [wx]\\d+");
    /* Capstone may show the prefix "notrack", which only a switch has, as a segment. */
    const char *jump = walk->recent[0];
    if (matches("^notrack|%ds:", jump))
        return true;
    if (matches("\\*0x\\w+\\(,", jump))
        return points_inside(walk, g_ascii_strtoull(strchr(jump, '*') + 1, NULL, 0));
    if (walk->array && is_recent(walk, INDEXED_LOAD) && points_inside(walk, walk->array))
        return true;
    if (strchr(jump, '('))
        return false;
    return is_recent(walk, "^addl -0x\\w+\\(%\\w+, ?%\\w+, ?4\\)") ||
           (is_recent(walk, "^(movslq |movl -0x\\w+)\\(%\\w+, ?%\\w+, ?4\\)") &&
            is_recent(walk, "^add[lq] %\\w+, %"));
}

/* Older compilers for arm64 leave epilogues out of the CFI, so the code is believed first. */
static bool has_frame(const Walk *walk, uint64_t address)
{
    if (walk->is_arm64 && is_recent(walk, "^add sp, sp|^ld[pr] .*\\[sp\\], #"))
        return false;
    return instructions_frame(walk->code, address) == FRAME_PRESENT;
}

static bool visit_indirect_jump(Walk *walk, const Part *part, uint64_t address)
{
    if (matches("\\(%rip\\)", walk->recent[0]))
        return add_exit(walk, (FunctionExit){address, part->owner, .is_tail_call = true});
    if (has_frame(walk, address) || is_switch(walk)) {
        walk->has_table = true;
        return true;
    }
    walk->pointer_jump = address;
    if (is_recent(walk, INDEXED_LOAD))
        walk->indexed_jump = address;
    return add_exit(walk, (FunctionExit){address, part->owner, .is_tail_call = true});
}

static bool visit_direct_jump(Walk *walk, const Part *part, uint64_t address, const Decoded *jump)
{
    uint64_t target = jump->address;
    bool always = !instruction_falls_through(jump);
    g_hash_table_add(walk->targets, GSIZE_TO_POINTER(target));
    if (is_inside(walk, target))
        return true;
    Extent other;
    bool is_known = instructions_extent(walk->code, target, &other);
    const char *name = is_known && other.name ? other.name : "";
    if (is_known && is_cold_part(walk, part, &other, target))
        return add_part(walk, &other, part->owner);
    /* Whoever calls such a part has called this function, by way of an inlined copy. */
    if (is_split_from(name, part->extent.name))
        return add_part(walk, &other, other.start);
    if (*name && target != other.start)
        return error_set(walk->error, "it jumps into the middle of %s, whose exits it shares",
                         name);
    if (always && matches("^__(x86_indirect_thunk|llvm_retpoline)", name))
        return visit_indirect_jump(walk, part, address);
    bool is_return = always && g_str_equal(name, "__x86_return_thunk");
    FunctionExit exit = {address, part->owner, !is_return, *name ? name : NULL, target, !always};
    return add_exit(walk, exit);
}

static bool visit(Walk *walk, const Part *part, uint64_t address, const Decoded *decoded)
{
    uint64_t next = address + decoded->size;
    switch (decoded->flow) {
    case FLOW_RETURN:
        return add_exit(walk, (FunctionExit){address, part->owner});
    case FLOW_JUMP:
        return decoded->has_target ? visit_direct_jump(walk, part, address, decoded)
                                   : visit_indirect_jump(walk, part, address);
    case FLOW_CALL:
        /* A call of the next instruction is how i386 learns its own address. */
        return !decoded->has_target || decoded->address == part->extent.start ||
               decoded->address == next || !covers(&part->extent, decoded->address) ||
               error_set(walk->error,
                         "it calls into itself at 0x%" PRIx64
                         ", as an inline retpoline does, so its returns are not all exits",
                         address);
    case FLOW_ONWARD:
        break;
    }
    /* An unknown x86 instruction of one byte has an unknown length. An unknown arm64 one may be a
     * branch that checks a pointer's signature. */
    bool is_unknown =
        g_str_equal(decoded->mnemonic, ".byte") &&
        (walk->is_arm64 ? matches("0xd[67]$", decoded->operands) : decoded->size == 1);
    return !is_unknown ||
           error_set(walk->error, "the instruction at 0x%" PRIx64 " cannot be followed", address);
}

static void remember(Walk *walk, const Decoded *decoded)
{
    g_free(walk->recent[LOOK_BACK - 1]);
    memmove(walk->recent + 1, walk->recent, sizeof walk->recent - sizeof *walk->recent);
    walk->recent[0] = g_strconcat(decoded->mnemonic, " ", decoded->operands, NULL);
    if (decoded->has_reference && g_str_has_prefix(decoded->mnemonic, "lea"))
        walk->array = decoded->address;
}

static void forget(Walk *walk)
{
    walk->array = 0;
    for (size_t i = 0; i < LOOK_BACK; i++)
        g_clear_pointer(&walk->recent[i], g_free);
}

static bool is_padding(const char *text)
{
    return strstr(text, "nop") || g_str_has_prefix(text, "int3") || g_str_has_prefix(text, "ud") ||
           g_str_has_prefix(text, "brk") ||
           (g_str_has_prefix(text, "leal") && matches("\\((%e[sd]i)\\), \\1", text));
}

static bool visit_part(Walk *walk, Part part)
{
    uint64_t gap = 0; /* Where the flow from one instruction to the next last ended. */
    for (uint64_t at = part.extent.start; at < part.extent.end;) {
        Decoded decoded = instructions_decode(walk->code, at);
        remember(walk, &decoded);
        if (gap && !is_padding(walk->recent[0])) {
            if (instructions_frame(walk->code, at) != FRAME_PRESENT)
                g_array_append_val(walk->orphans, ((Extent){gap, at + 1}));
            gap = 0;
        }
        if (!visit(walk, &part, at, &decoded))
            return false;
        if (!instruction_falls_through(&decoded)) {
            gap = at + decoded.size;
            forget(walk);
        }
        at += decoded.size;
    }
    return part.extent.start != part.owner || !walk->has_table || add_cold_parts(walk, &part);
}

static bool is_jumped_to(const Walk *walk, const Extent *extent)
{
    for (uint64_t at = extent->start; at < extent->end; at++) {
        if (g_hash_table_contains(walk->targets, GSIZE_TO_POINTER(at)))
            return true;
    }
    return false;
}

/* A jump through a pointer is a tail call unless there is code that only it could reach. */
static bool check_pointer_jumps(const Walk *walk)
{
    uint64_t doubtful = walk->has_table ? walk->indexed_jump : walk->pointer_jump;
    for (guint i = 0; doubtful && i < walk->orphans->len; i++) {
        if (!is_jumped_to(walk, &g_array_index(walk->orphans, Extent, i)))
            return error_set(walk->error,
                             "the indirect jump at 0x%" PRIx64
                             " may stay in the function or leave it; probe its last lines instead",
                             doubtful);
    }
    return true;
}

GArray *exits_find(Instructions *code, uint64_t entry, GError **error)
{
    Extent extent;
    if (!instructions_extent(code, entry, &extent) || extent.start != entry) {
        error_format(error, 0, "neither a symbol nor CFI tells where it ends");
        return NULL;
    }
    g_auto(Walk) walk = {
        .code = code,
        .is_arm64 = instructions_binary(code)->cpu->elf_machine == EM_AARCH64,
        .parts = g_array_new(FALSE, FALSE, sizeof(Part)),
        .exits = g_array_new(FALSE, FALSE, sizeof(FunctionExit)),
        .targets = g_hash_table_new(NULL, NULL),
        .orphans = g_array_new(FALSE, FALSE, sizeof(Extent)),
        .error = error,
    };
    add_part(&walk, &extent, entry);
    for (guint i = 0; i < walk.parts->len; i++) {
        if (!visit_part(&walk, g_array_index(walk.parts, Part, i)))
            return NULL;
    }
    return check_pointer_jumps(&walk) ? g_array_ref(walk.exits) : NULL;
}

GArray *exits_follow(Instructions *code, uint64_t entry, const FunctionExit *tail_call)
{
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(FunctionExit));
    g_autoptr(GPtrArray) callees = g_ptr_array_new();
    if (!tail_call->callee)
        return NULL;
    g_ptr_array_add(callees, GSIZE_TO_POINTER(tail_call->target));
    for (guint i = 0; i < callees->len; i++) {
        uint64_t callee = GPOINTER_TO_SIZE(callees->pdata[i]);
        g_autoptr(GArray) exits = exits_find(code, callee, NULL);
        if (!exits || callee == entry || i == CHAIN_LIMIT)
            return NULL;
        for (guint j = 0; j < exits->len; j++) {
            const FunctionExit *exit = &g_array_index(exits, FunctionExit, j);
            if (exit->is_conditional && !exit->callee)
                return NULL;
            if (!exit->is_tail_call || !exit->callee)
                g_array_append_val(found, *exit);
            else if (!g_ptr_array_find(callees, GSIZE_TO_POINTER(exit->target), NULL))
                g_ptr_array_add(callees, GSIZE_TO_POINTER(exit->target));
        }
    }
    return g_steal_pointer(&found);
}

static bool leads_to_stack_growth(Instructions *code, const Extent *function, uint64_t at)
{
    for (int i = 0; i < SPILL_LIMIT && covers(function, at); i++) {
        Decoded decoded = instructions_decode(code, at);
        if (decoded.flow != FLOW_ONWARD) {
            const BinarySymbol *callee =
                decoded.flow == FLOW_CALL && decoded.has_target
                    ? binary_function_at(instructions_binary(code), decoded.address)
                    : NULL;
            return callee && g_str_has_prefix(callee->name, "runtime.morestack");
        }
        at += decoded.size;
    }
    return false;
}

uint64_t exits_settled_entry(Instructions *code, uint64_t entry)
{
    Extent function;
    uint64_t settled = entry;
    if (!instructions_extent(code, entry, &function))
        return entry;
    uint64_t at = entry;
    for (int i = 0; i < STACK_CHECK_LIMIT && at < function.end; i++) {
        Decoded decoded = instructions_decode(code, at);
        at += decoded.size;
        if (decoded.flow == FLOW_ONWARD)
            continue;
        if (decoded.flow != FLOW_JUMP || !decoded.has_target ||
            !leads_to_stack_growth(code, &function, decoded.address))
            break;
        settled = at;
    }
    return settled;
}

bool exits_loops_to(Instructions *code, uint64_t entry)
{
    Extent function;
    if (!instructions_extent(code, entry, &function))
        return false;
    for (uint64_t at = entry; at < function.end;) {
        Decoded decoded = instructions_decode(code, at);
        if (decoded.flow == FLOW_JUMP && decoded.has_target && decoded.address == entry)
            return true;
        at += decoded.size;
    }
    return false;
}
