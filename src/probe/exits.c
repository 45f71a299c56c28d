#include "probe/exits.h"

#include "base/error.h"

#include <inttypes.h>

enum {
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
    GHashTable *targets;     /* Of the direct jumps. */
    GArray *orphans;         /* Where code starts that nothing falls into and that has no frame. */
    bool has_table;          /* Some jump is a switch's, which explains orphans. */
    uint64_t pointer_jump;   /* One that was taken for a tail call, or 0. */
    uint64_t indexed_jump;   /* The same, where an array gave the target. */
    char *recent[LOOK_BACK]; /* "MNEMONIC OPERANDS", the current instruction first. */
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

static bool is_unconditional(const Decoded *jump)
{
    return g_str_has_suffix(jump->mnemonic, "jmp") || g_str_equal(jump->mnemonic, "b") ||
           g_str_equal(jump->mnemonic, "br");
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

/* Whether `name` is `function`, or a clone of the same source, with `mark` in its suffix. */
static bool is_split_from(const char *name, const char *function, const char *mark)
{
    size_t length = function ? strcspn(function, ".") : 0;
    return name && length && strncmp(name, function, length) == 0 && name[length] == '.' &&
           strstr(name + length, mark);
}

/* Only a switch's table may lead to a cold part, so it is sought by name too. */
static bool add_cold_part(Walk *walk, const Part *part)
{
    if (!part->extent.name)
        return true;
    const GArray *functions = binary_functions(instructions_binary(walk->code));
    g_autofree char *name = g_strconcat(part->extent.name, ".cold", NULL);
    if (symbols_count_named(functions, part->extent.name) != 1)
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
        return is_split_from(other->name, from->extent.name, ".cold") ||
               is_split_from(other->name, from->extent.name, ".__part.");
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

/* Compilers fill a switch's table with distances, which are added to a base just before the jump,
 * or else with addresses in the function. */
static bool is_switch(const Walk *walk)
{
    if (walk->is_arm64)
        return is_recent(walk, "^ldr(s?[bh]|sw)? \\w+, \\[\\w+, [wx]") &&
               is_recent(walk, "^add x\\d+, x\\d+, [wx]\\d+");
    if (matches("^notrack", walk->recent[0]) ||
        (is_recent(walk, "^movslq \\(%\\w+, ?%\\w+, ?4\\)") && is_recent(walk, "^addq %\\w+, %")) ||
        is_recent(walk, "^addl -?\\w*\\(%\\w+, ?%\\w+, ?4\\)") ||
        (is_recent(walk, "^movl -0x\\w+\\(%\\w+, ?%\\w+, ?4\\)") && is_recent(walk, "^addl %")))
        return !matches("\\(", walk->recent[0]) || matches("^notrack.*\\(,", walk->recent[0]);
    const char *table = strchr(walk->recent[0], '*');
    return table && matches("^\\*0x\\w+\\(,", table) &&
           is_inside(walk, elf_file_word(instructions_binary(walk->code)->file,
                                         g_ascii_strtoull(table + 1, NULL, 0)));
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
    if (has_frame(walk, address))
        return true;
    if (is_switch(walk)) {
        walk->has_table = true;
        return true;
    }
    walk->pointer_jump = address;
    if (is_recent(walk, "^(jmp|mov).*, ?[48]\\)(, %\\w+)?$|^ldr x.*, (lsl|[su]xtw) #3\\]"))
        walk->indexed_jump = address;
    return add_exit(walk, (FunctionExit){address, part->owner, .is_tail_call = true});
}

static bool visit_direct_jump(Walk *walk, const Part *part, uint64_t address, const Decoded *jump)
{
    uint64_t target = jump->address;
    bool always = is_unconditional(jump);
    g_hash_table_add(walk->targets, GSIZE_TO_POINTER(target));
    if (is_inside(walk, target))
        return true;
    Extent other;
    bool is_known = instructions_extent(walk->code, target, &other);
    const char *name = is_known && other.name ? other.name : "";
    if (is_known && is_cold_part(walk, part, &other, target))
        return add_part(walk, &other, part->owner);
    /* Whoever calls such a part has called this function, by way of an inlined copy. */
    if (is_split_from(name, part->extent.name, ".part."))
        return add_part(walk, &other, other.start);
    if (*name && target != other.start)
        return error_set(walk->error, "it jumps into the middle of %s, whose exits it shares",
                         name);
    if (!always)
        return error_set(walk->error,
                         "it leaves by the conditional jump at 0x%" PRIx64
                         ", where a probe would be hit either way; build it with "
                         "-fno-optimize-sibling-calls",
                         address);
    if (matches("^__(x86_indirect_thunk|llvm_retpoline)", name))
        return visit_indirect_jump(walk, part, address);
    bool is_return = g_str_equal(name, "__x86_return_thunk");
    return add_exit(walk, (FunctionExit){address, part->owner, !is_return, *name ? name : NULL});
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
}

static void forget(Walk *walk)
{
    for (size_t i = 0; i < LOOK_BACK; i++)
        g_clear_pointer(&walk->recent[i], g_free);
}

static bool is_padding(const char *text)
{
    return matches("nop|^int3|^ud|^brk|^xchgw %ax, %ax|^leal (%cs:)?\\((%e[sd]i)\\), \\2", text);
}

static bool visit_part(Walk *walk, Part part)
{
    bool is_reached = true; /* By the instruction before. */
    for (uint64_t at = part.extent.start; at < part.extent.end;) {
        Decoded decoded = instructions_decode(walk->code, at);
        bool is_last = decoded.flow == FLOW_RETURN ||
                       (decoded.flow == FLOW_JUMP && is_unconditional(&decoded));
        remember(walk, &decoded);
        if (!is_reached && !is_padding(walk->recent[0])) {
            is_reached = true;
            if (instructions_frame(walk->code, at) != FRAME_PRESENT)
                g_array_append_val(walk->orphans, at);
        }
        if (!visit(walk, &part, at, &decoded))
            return false;
        if (is_last) {
            is_reached = false;
            forget(walk);
        }
        at += decoded.size;
    }
    return part.extent.start != part.owner || add_cold_part(walk, &part);
}

/* A jump through a pointer is a tail call unless there is code that only it could reach. */
static bool check_pointer_jumps(const Walk *walk)
{
    uint64_t doubtful = walk->has_table ? walk->indexed_jump : walk->pointer_jump;
    for (guint i = 0; doubtful && i < walk->orphans->len; i++) {
        uint64_t orphan = g_array_index(walk->orphans, uint64_t, i);
        if (!g_hash_table_contains(walk->targets, GSIZE_TO_POINTER(orphan)))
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
        .orphans = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
        .error = error,
    };
    add_part(&walk, &extent, entry);
    for (guint i = 0; i < walk.parts->len; i++) {
        if (!visit_part(&walk, g_array_index(walk.parts, Part, i)))
            return NULL;
    }
    return check_pointer_jumps(&walk) ? g_array_ref(walk.exits) : NULL;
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
