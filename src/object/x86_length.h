/* New x86 instructions keep to a few regular forms, so their lengths are known without knowing
 * them. That carries a disassembly past those that Capstone lacks, such as much of AVX-512. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The length of the instruction at `bytes`, or 0 if it has none of those forms or is cut short. */
size_t x86_length(const uint8_t *bytes, size_t size, bool is_64_bit);
