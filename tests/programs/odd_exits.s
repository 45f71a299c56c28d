# x86-64 code that a probe must keep away from, or say more about. Only main is run.
.macro function name
    .globl \name
    .type \name, @function
\name:
.endm
.macro end name
    .size \name, . - \name
.endm

function main
    mov $1, %edi
    call conditional_tail
    xor %edi, %edi
    call conditional_tail
    call constant
    xor %eax, %eax
    ret
end main

function constant
    mov $1000, %eax
.Lshared:
    ret
end constant

function conditional_tail
    test %edi, %edi
    jne constant
    mov $7, %eax
    ret
end conditional_tail

function shares_an_exit
    jmp .Lshared
end shares_an_exit

function locked
    lock incl (%rdi)
    ret
end locked

function vector
    vpbroadcastb %xmm0, %ymm0
    ret
end vector

function retpoline
    call 1f
    int3
1:  mov %rdi, (%rsp)
    ret
end retpoline

function loops_to_entry
1:  dec %edi
    jne 1b
    ret
end loops_to_entry

.section .note.GNU-stack, "", @progbits
