/* The attributes and the children of DWARF's entries. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

/* Broken DWARF can refer in circles, or nest without end. */
enum {
    DIE_REFERENCE_LIMIT = 16,
    DIE_NESTING_LIMIT = 1024,
};

#define FOREACH_CHILD(child, parent)                                                               \
    for (Dwarf_Die child, *more_ = dwarf_child(parent, &(child)) == 0 ? &(child) : NULL; more_;    \
         more_ = dwarf_siblingof(&(child), &(child)) == 0 ? &(child) : NULL)

/* These look through to a DIE's origin and its specification. A missing string is NULL. */
bool die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);
uint64_t die_number(Dwarf_Die *die, unsigned attribute, uint64_t otherwise);
bool die_flag(Dwarf_Die *die, unsigned attribute);
const char *die_string(Dwarf_Die *die, unsigned attribute);
const char *die_linkage_name(Dwarf_Die *die);

/* The DIE that all copies of a function or a variable refer to, or the DIE itself. */
Dwarf_Die die_origin(Dwarf_Die *die);

/* Whether it is a scope within a function, other than an inlined call. */
bool die_is_block(Dwarf_Die *die);

/* The DW_LANG_ value of the DIE's unit, or -1. */
int die_language(Dwarf_Die *die);
bool die_is_c(Dwarf_Die *die);
