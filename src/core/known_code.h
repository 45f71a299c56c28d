/* Rules for code that toolchains emit without CFI, recognised by its instructions: PLT stubs,
 * _init and _fini, gcc's start-up files, the end of clone, and signal trampolines. */
#pragma once

#include "core/unwind_rule.h"

enum {
    KNOWN_CODE_REACH = 96, /* No byte further than this from the program counter matters. */
};

/* `code` is `size` bytes of a segment, and the program counter is at offset `pc` in it. With
 * `is_return` that is a return address. False if the code there is none that is known. */
bool known_code_find_rule(const Cpu *cpu, const uint8_t *code, size_t size, size_t pc,
                          bool is_return, UnwindRule *rule);

/* `code` is a whole function. True if it is seen to make no call and to leave the stack alone, so
 * that the rule of its first instruction holds throughout. arm64's vDSO is so, and has no CFI. */
bool known_code_find_leaf_rule(const Cpu *cpu, const uint8_t *code, size_t size, UnwindRule *rule);
