/* Keeps libuv's hands off the program's descriptors. */
#ifndef PROVIDER_PLATFORM_DESCRIPTORS_H
#define PROVIDER_PLATFORM_DESCRIPTORS_H

#include <stdbool.h>
#include <sys/types.h>
#include <uv.h>

/* A number, and the file that it stood for. */
typedef struct {
    int number;
    dev_t device;
    ino_t inode;
} bp_descriptor;

bp_descriptor bp_descriptor_note(int number);
bool bp_descriptor_is_same(const bp_descriptor *noted);

/* uv_loop_init(), but it fails where that would abort for lack of descriptors, and never takes the
 * number of a closed standard stream. */
int bp_descriptors_init_loop(uv_loop_t *loop);

#endif
