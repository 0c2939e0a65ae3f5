/* A stream that gzips what it is given into another. */
#ifndef SERVER_SUPPORT_GZIP_STREAM_H
#define SERVER_SUPPORT_GZIP_STREAM_H

#include <stdio.h>

/* fclose() ends the gzip data and leaves `target` open. Failed writes show in its ferror(). */
FILE *gzip_stream_open(FILE *target);

#endif
