/* Parts of the C library that WASI has no system calls for. The first three fail, as ISO C lets
 * them. */
#ifndef HOSTS_WASI_MISSING_H
#define HOSTS_WASI_MISSING_H

#define L_tmpnam 20

struct _IO_FILE *tmpfile(void);
char *tmpnam(char *name);
int system(const char *command);
char *realpath(const char *path, char *resolved);

#endif
