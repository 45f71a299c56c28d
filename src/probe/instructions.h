/* The machine code of a program, as far as placing a uprobe safely depends on it. */
#pragma once

#include "object/disassembler.h"
#include "probe/binary.h"

typedef struct Instructions Instructions;

typedef struct {
    uint64_t start;
    uint64_t end;
    const char *name; /* Mangled; NULL if only its CFI tells of it. */
} Extent;

typedef enum {
    FRAME_UNKNOWN,
    FRAME_ABSENT, /* The stack is as the caller left it. */
    FRAME_PRESENT,
} FrameState;

/* `binary` must outlive it. It fails for a CPU other than x86-64, i386 and arm64. */
Instructions *instructions_new(Binary *binary, GError **error);
void instructions_free(Instructions *code);
Binary *instructions_binary(const Instructions *code);

/* The function or part that covers `address`, if all its bytes are in the file. */
bool instructions_extent(Instructions *code, uint64_t address, Extent *extent);

/* `address` must lie in an extent. */
Decoded instructions_decode(Instructions *code, uint64_t address);
/* Whether control may go on to the next instruction. */
bool instruction_falls_through(const Decoded *decoded);

FrameState instructions_frame(Instructions *code, uint64_t address);

/* Fails if a uprobe there would be refused by the kernel or would change what the program does. */
bool instructions_check(Instructions *code, uint64_t address, GError **error);

/* Fails if `address` is not known to be the start of an instruction. */
bool instructions_check_boundary(Instructions *code, uint64_t address, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Instructions, instructions_free)
