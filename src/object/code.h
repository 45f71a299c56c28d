/* The instructions of an object's functions, with what they refer to named. */
#pragma once

#include "base/arena.h"
#include "object/disassembler.h"
#include "object/object.h"

/* The strings are untrusted. */
typedef struct {
    uint64_t offset;
    uint64_t address; /* As the file was linked; for generated code, where it ran. */
    const uint8_t *bytes;
    uint32_t size;
    Flow flow;
    const char *mnemonic;
    /* A target is a name, or within the function a distance such as ".-0x1c". */
    const char *operands;
    const char *remark; /* What an operand comes to; NULL for none. */
    bool has_target;
    uint64_t target_offset;
    const Symbol *target_symbol; /* NULL when unknown. */
} Instruction;

/* Of Instruction: the function's, and then those of the cold parts that it jumps to. What they
 * point to is in `arena`. */
GArray *code_disassemble(Object *object, const Symbol *function, Syntax syntax, Arena *arena,
                         GError **error);

/* Whether the compiler split this off a function, as NAME.cold. */
bool code_is_cold_part(const Symbol *symbol);

/* Of `functions`, which are those of the object, the one that the part was split off; or NULL. */
const Symbol *code_owner_of_part(Object *object, const GPtrArray *functions, const Symbol *part);
