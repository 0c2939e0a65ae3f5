/* The file "stat" that Linux has in /proc for each process and thread. */
#ifndef BASE_PROC_STAT_H
#define BASE_PROC_STAT_H

#include <stdint.h>

/* All zero if the file cannot be read, as when the thread has ended. */
typedef struct {
    uint64_t id;
    char name[16];
    char state; /* 'R' for running, or another of ps's letters */
    uint64_t parent;
    uint64_t start_ticks; /* since the system's boot */
} bp_proc_stat;

/* A descriptor can be read again and again. Neither allocates. */
bp_proc_stat bp_proc_stat_read(int descriptor);
bp_proc_stat bp_proc_stat_load(const char *path);

#endif
