/* The compiler turns these calls into WebAssembly's exceptions, with hosts/wasi/setjmp.c. */
#ifndef HOSTS_WASI_SETJMP_H
#define HOSTS_WASI_SETJMP_H

typedef struct jump_place {
    struct jump_place *self; /* what the compiler's code hands to testSetjmp() */
    void *activation;
    int label;
} jmp_buf[1];

int setjmp(jmp_buf place) __attribute__((returns_twice));
_Noreturn void longjmp(jmp_buf place, int value);

#endif
