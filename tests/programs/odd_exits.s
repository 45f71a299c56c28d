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

function vector_like_port_io
    vpxor %xmm0, %xmm0, %xmm0
    ret
end vector_like_port_io

function vector_like_popf
    vfnmadd132sd %xmm0, %xmm1, %xmm0
    ret
end vector_like_popf

function vector_like_return
    vcmpltsd %xmm0, %xmm1, %xmm0
    ret
end vector_like_return

function vector_on_thread_data
    vmovdqa %ymm0, %fs:-32
    ret
end vector_on_thread_data

function harmless_vectors
    vaddps %zmm0, %zmm1, %zmm0
    pxor %xmm0, %xmm0
    vxorps %xmm0, %xmm0, %xmm0
    ret
end harmless_vectors

function padded_call
    .byte 0x66, 0x66, 0x48
    call constant
    ret
end padded_call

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
