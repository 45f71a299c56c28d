/* An ELF file's .eh_frame or .debug_frame, with an index of its functions by link address. */
#pragma once

#include "core/cfi.h"

#include <glib.h>
#include <libelf.h>

/* A zeroed one is empty. It must not move while anything parsed from it is in use. */
typedef struct {
    CfiSection section;
    CfiIndex index;    /* The linker's, if there is one. */
    GArray *functions; /* Otherwise our own, made by reading the whole section. */
} FrameSection;

/* `elf` must outlive them. A section that is missing or unreadable is left empty. */
void frame_section_init_eh(FrameSection *frames, Elf *elf);
void frame_section_init_debug(FrameSection *frames, Elf *elf);
void frame_section_clear(FrameSection *frames);

bool frame_section_find(const FrameSection *frames, uint64_t link_address, CfiFunction *function);

/* Where the first function after `link_address` starts, or UINT64_MAX. */
uint64_t frame_section_next_start(const FrameSection *frames, uint64_t link_address);
