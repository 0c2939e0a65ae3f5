#include "hosts/mono/machine_stack.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Mono takes real-time signals from the lowest up, and valgrind takes the highest. */
#define QUESTION_SIGNAL (SIGRTMAX - 1)

enum { NOT_ASKED, ASKED };

static _Thread_local machine_stack *own_stack;

void machine_stack_init(machine_stack *stack)
{
    void *start = NULL;
    size_t size = 0;
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &start, &size);
        pthread_attr_destroy(&attributes);
    }
    *stack = (machine_stack){gettid(), (uintptr_t)start, (uintptr_t)start + size, NOT_ASKED};
    own_stack = stack;
}

void machine_stack_fini(void)
{
    own_stack = NULL;
}

static uintptr_t pointer_in(const ucontext_t *context)
{
#if defined(__x86_64__)
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
#elif defined(__aarch64__)
    return context->uc_mcontext.sp;
#else
    (void)context;
    return ASKED;
#endif
}

static void answer(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    if (own_stack)
        own_stack->answer = pointer_in(context);
}

/* A program that uses the signal keeps it. */
static bool claim_signal(void)
{
    struct sigaction action;
    if (sigaction(QUESTION_SIGNAL, NULL, &action) < 0 || action.sa_handler != SIG_DFL)
        return action.sa_sigaction == answer;
    action = (struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO | SA_RESTART};
    return sigaction(QUESTION_SIGNAL, &action, NULL) == 0;
}

/* The file has "running", or ends with the stack pointer and the program counter. */
static void ask(machine_stack *stack)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/self/task/%d/syscall", stack->thread_id);
    int file = open(text, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';
    char *counter = strrchr(text, ' ');
    const char *pointer = counter ? memrchr(text, ' ', (size_t)(counter - text)) : NULL;
    if (pointer) {
        stack->answer = strtoull(pointer, NULL, 16);
    } else if (size > 0 && stack->answer == NOT_ASKED && claim_signal()) {
        stack->answer = ASKED;
        tgkill(getpid(), stack->thread_id, QUESTION_SIGNAL);
    }
}

uintptr_t machine_stack_pointer(machine_stack *stack)
{
    if (stack->answer <= ASKED)
        ask(stack);
    if (stack->answer <= ASKED)
        return 0;
    uintptr_t pointer = atomic_exchange(&stack->answer, NOT_ASKED);
    return machine_stack_contains(stack, pointer) ? pointer : 0;
}

void machine_stack_forget(machine_stack *stack)
{
    stack->answer = NOT_ASKED;
}

bool machine_stack_contains(const machine_stack *stack, uintptr_t address)
{
    return address > stack->start && address < stack->end;
}
