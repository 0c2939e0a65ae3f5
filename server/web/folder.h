/* A folder in which recordings outlast the server. ID.nettrace is the trace, and ID.about has a
 * line for each of its facts. */
#ifndef SERVER_WEB_FOLDER_H
#define SERVER_WEB_FOLDER_H

#include <stdint.h>
#include <stdio.h>

#include "base/array.h"
#include "base/error.h"

/* The texts are owned. */
typedef struct {
    char *title;
    char *runtime; /* or NULL */
    char *message; /* why it ended unasked, or NULL */
    uint64_t start_unix_ms;
    bool is_discarded;
} web_facts;

void web_facts_fini(web_facts *facts);

typedef BP_ARRAY(uint64_t) web_ids;

/* Makes the folder if need be, and locks it against other servers. Gives its descriptor, and the
 * ids of its recordings, rising. */
int web_folder_open(const char *path, web_ids *ids, bp_error *error);

int web_folder_create(int folder, uint64_t id, FILE **trace, bp_error *error);
int web_folder_load(int folder, uint64_t id, FILE **trace, web_facts *facts);

/* A failure costs only the facts: the trace is then listed under its file's name. */
void web_folder_save(int folder, uint64_t id, const web_facts *facts);
void web_folder_remove(int folder, uint64_t id);

#endif
