# Symbols of every shape. It is data alone, so it assembles for any CPU. Each row is 16 bytes.
.macro function name, binding, size
    .\binding \name
    .type \name, %function
    .size \name, \size
\name:
.endm

    .section rows, "ax"
    function first, globl, 16
    .skip 16
    function weak_and_longer, weak, 16
    function __strong, local, 16
    .skip 16
    function local_and_longer, local, 16
    function __global, globl, 16
    .skip 16
    function __two_underscores, globl, 16
    function _one, globl, 16
    .skip 16
    function brief, globl, 16
    function lengthier, globl, 16
    .skip 16
    function outer, globl, 48
    .skip 16
    function inner, local, 16
    .skip 16
label:
    .skip 16
    .skip 16
    function sizeless, globl, 0
    .skip 32
    function last_sizeless, globl, 0
    .skip 16

    .section beyond, "ax"
    .skip 16
